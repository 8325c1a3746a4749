"""Tallyhawk's cost reports: area, clock rate, latency and power, from Yosys, nextpnr and simulation."""

from tallyhawk_synth.asic import Library
from tallyhawk_synth.comparison import Comparison, compare
from tallyhawk_synth.cores import Shares, share_of_cores
from tallyhawk_synth.cost import AsicCost, Cost, synthesise, synthesise_asic
from tallyhawk_synth.fpga import FPGAS, Area, ecp5, ice40, xilinx7

__all__ = [
    "FPGAS",
    "Area",
    "AsicCost",
    "Comparison",
    "Cost",
    "Library",
    "Shares",
    "compare",
    "ecp5",
    "ice40",
    "share_of_cores",
    "synthesise",
    "synthesise_asic",
    "xilinx7",
]
