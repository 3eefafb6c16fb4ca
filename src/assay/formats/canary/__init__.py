"""Canary's `.pyt` scripts, vvtest's `.vvt` scripts, and Canary's commands and plugins.

A script goes through these, in order:

    sources.py          finds it
    reading/            reads its directives into the `Declarations` of declarations.py
    expanding/          makes a spec for each of its cases
    running/staging.py  fills a case's directory
    running/policy.py   runs the script there, which imports the modules in runtime/
    running/judging.py  gives the verdict

plugin.py declares all that to assay. commands/ holds Canary's commands, config_file.py reads its configuration, and
compat/ runs plugins written for Canary.
"""
