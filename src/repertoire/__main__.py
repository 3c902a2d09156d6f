import sys

from repertoire.cli.main import main

sys.exit(main())
