"""The figures of reports, and the shapes that they are drawn from."""
