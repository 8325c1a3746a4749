import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

PARTS = "learning", "rivals", "speed", "paper", "detector"

for part in sys.argv[1:] or PARTS:
    module = import_module(f"bench.offloading.{part}")
    with threadpool_limits(1):
        module.main()
