version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Get, Create and Update return the resource itself, and a stream reuses its unary response.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
