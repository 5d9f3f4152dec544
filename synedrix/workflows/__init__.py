"""The goal workflow. Recorded histories replay against it, so a change of its commands needs `workflow.patched`."""
