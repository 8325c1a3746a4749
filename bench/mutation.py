"""How many random faults in the netlist the cocotb benches catch."""

import sys

from cosim.mutate import main

if __name__ == "__main__":
    sys.exit(main())
