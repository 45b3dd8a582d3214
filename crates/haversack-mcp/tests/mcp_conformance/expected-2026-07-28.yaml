# docs/mcp.md says why. The suite does not score extensions, so they are not listed here.
client: []
server:
  - completion-complete
  - input-required-result-basic-list-roots
  - input-required-result-basic-sampling
  - input-required-result-capability-check
  - input-required-result-ignore-extra-params
  - input-required-result-multiple-input-requests
  - server-stateless:sep-2575-server-rejects-undeclared-capability
