"""Who serves and bills a model: logins, errors, prices, and a dialect for rehearsals."""
