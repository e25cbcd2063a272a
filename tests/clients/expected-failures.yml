# Checks that cannot apply to Clew. The suite also fails if one of them starts to pass.
server:
  # These call tools that exist only in the suite's own example server.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
