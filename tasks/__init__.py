"""The stages and the coordinator that chains them.

A job is a definition, a run is one execution of it, and a unit is one stage of one page.
"""
