"""The one way to run git, on the operator's repositories and on those that are not trusted."""
