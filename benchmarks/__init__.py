"""Synedrix beside DBOS, LangGraph and bare Temporal. `make bench` runs it."""
