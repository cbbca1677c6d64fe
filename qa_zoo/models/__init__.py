"""Functional-API builders: `builder` assembles the stages that the other files define."""
