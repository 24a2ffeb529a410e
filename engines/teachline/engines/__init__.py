"""Vision methods: arrays in, dataclasses out. No gRPC, no protobuf, no storage."""
