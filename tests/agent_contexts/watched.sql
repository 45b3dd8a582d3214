-- Only the attribute in compiling.rs may name this file.
CREATE AGENT CONTEXT watched
SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG question TOP 1 SHARED;
