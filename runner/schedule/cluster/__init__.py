"""A night's runs on other machines. Dask only carries the calls: every decision is made here.

On the night's machine are `link`, `roster`, `placement`, `remote` and `recall`. On each worker are
`station` and `store`, which check it with `demands` and `keys`. Both sides use `parcels`.
"""
