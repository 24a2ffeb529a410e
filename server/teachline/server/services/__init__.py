"""The gRPC servicers: they check and convert, and leave the work to others."""
