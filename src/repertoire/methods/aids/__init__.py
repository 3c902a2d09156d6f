"""Help with exploration and stability that needs no earlier task, with a file for each aid."""
