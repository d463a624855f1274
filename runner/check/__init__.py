"""The free preflight: what would waste a paid run, or leak something private.

`preflight` is the way in, and `table` lists the rules. A warm check imports only `preflight`,
`target`, `cache` and `finding`, so those four use nothing but the standard library.
"""
