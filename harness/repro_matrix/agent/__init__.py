"""Runs inside the environment: Python 3.6 syntax, the standard library and pytest only.

It is copied there under another name, so its modules import each other relatively.
"""
