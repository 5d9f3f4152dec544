"""The pure centre: a goal's state, what happened and the time go in; changes, events and work come out.

Each operation takes a `Step`, changes the state through it, and leaves in it all that must be written.
"""
