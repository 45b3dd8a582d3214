# docs/mcp.md says why. The suite does not score extensions, so they are not listed here.
client: []
server:
  - completion-complete
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  - logging-set-level
  - resources-subscribe
  - resources-unsubscribe
  - tools-call-elicitation
  - tools-call-sampling
  - tools-call-with-logging
