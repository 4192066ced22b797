"""Estimates how near the NEON inner loop comes to each core's peak `sdot` rate, with llvm-mca.

It runs on Arm, or under `make test-arm`. llvm-mca assumes that every load hits the cache.
"""

import argparse
import re
import subprocess

from llvmlite import binding, ir

from engine.runtime.backends.cpu import tiles

CORES = ("apple-m1", "neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2")
_TRIPLE = "aarch64-unknown-linux-gnu"
_ITERATIONS = 200


def inner_loop(core: str, rows: int) -> str:
    """The assembly of the loop over a panel, for this many rows."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 12), "tile")
    builder, given = ir.IRBuilder(function.append_basic_block()), function.args
    tiles.emit_int8_tile(builder, rows, given[:4], given[4:8], given[8:])
    builder.ret_void()

    machine = binding.Target.from_triple(_TRIPLE).create_target_machine(core, opt=3)
    compiled = binding.parse_assembly(str(module))
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(compiled, passes)
    blocks = re.split(r"(?m)^\.LBB\w+:", machine.emit_assembly(compiled))
    loop = max(blocks, key=lambda block: block.count("sdot"))
    return re.split(r"(?m)(?<=\n)\s+b\.\w+", loop)[0]


def sdots_a_cycle(assembly: str, core: str, program: str) -> float:
    """As llvm-mca simulates it."""
    command = [program, f"-mtriple={_TRIPLE}", f"-mcpu={core}", f"-iterations={_ITERATIONS}"]
    report = subprocess.run(command, input=assembly, capture_output=True, text=True, check=True)
    (cycles,) = re.findall(r"Total Cycles:\s+(\d+)", report.stdout)
    return assembly.count("sdot") * _ITERATIONS / int(cycles)


def main() -> None:
    """Prints a line for each core."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm-mca", default="llvm-mca-19", metavar="PROGRAM")
    arguments = parser.parse_args()
    independent = "".join(f"sdot v{n}.4s, v30.16b, v31.4b[0]\n" for n in range(28))
    for core in CORES:
        peak = sdots_a_cycle(independent, core, arguments.llvm_mca)
        loops = (inner_loop(core, rows) for rows in range(1, tiles.TILE_ROWS + 1))
        shares = (f"{sdots_a_cycle(own, core, arguments.llvm_mca) / peak:.0%}" for own in loops)
        print(f"{core}, of {peak:.1f} sdot a cycle, from one row up: {', '.join(shares)}")


if __name__ == "__main__":
    main()
