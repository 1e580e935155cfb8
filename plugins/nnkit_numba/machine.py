"""From LLVM's instructions to code that this processor runs.

A vector may be wider than any register. LLVM then spreads it over several, on any processor.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from nnkit_builtins.cache import cache_folder

LANES = 16
FLOAT, BYTE, INT32, INT64 = ir.FloatType(), ir.IntType(8), ir.IntType(32), ir.IntType(64)
PROCESSOR = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", llvm.get_host_cpu_features().flatten())
HAS_AVX512 = "+avx512f" in FEATURES.split(",")

_lock, _loaded = threading.Lock(), dict[str, Any]()


def compiled(key: str, source: Callable[[], str]) -> int:
    """The address of the function `entry` in `source()`, of which `key` must tell everything.

    Its machine code is kept on disk behind its own hash, so a damaged file is simply made again.
    """
    with _lock:
        if key not in _loaded:
            machine, path = _target(), _folder() / hashlib.sha256(key.encode()).hexdigest()[:32]
            code = _read(path) or _write(path, machine.emit_object(llvm.parse_assembly(source())))
            _loaded[key] = engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        return int(_loaded[key].get_function_address("entry"))


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(PROCESSOR, FEATURES, opt=3, jit=True)


@cache
def _version() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    about = f"{llvmlite.__version__} {llvm.get_process_triple()} {PROCESSOR} {FEATURES}"
    return hashlib.sha256(b"".join([about.encode(), *sources])).hexdigest()[:16]


def _folder() -> Path:
    return cache_folder() / "compiled" / _version()


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


def _write(path: Path, code: bytes) -> bytes:
    with suppress(OSError):  # without a cache, the next run is only slower to start
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def new_function(*arguments: Any) -> Any:
    """The builder of a module's function `entry`, which returns nothing."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), arguments), "entry")
    return ir.IRBuilder(function.append_basic_block())


def finished(builder: Any) -> str:
    builder.ret_void()
    return str(builder.module)


@contextmanager
def loop(builder: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """for i in range(0, stop, step), which must not be empty."""
    before, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(INT64)
    index.add_incoming(INT64(0), before)
    yield index
    following, after = builder.add(index, INT64(step)), builder.append_basic_block()
    index.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    builder.position_at_end(after)


def load_from(builder: Any, pointer: Any, lanes: int, item: Any = FLOAT) -> Any:
    vector = ir.VectorType(item, lanes)
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1, typ=vector)


def store_to(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    places = ir.Constant(ir.VectorType(INT32, len(order)), order)
    return builder.shuffle_vector(first, second, places)


def resized(builder: Any, vector: Any, lanes: int) -> Any:
    """Its first lanes, with zeros after them if it has too few."""
    order = [min(lane, vector.type.count) for lane in range(lanes)]
    is_same = lanes == vector.type.count
    return vector if is_same else shuffled(builder, vector, vector.type(None), order)


def spread(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT32(0))
    return shuffled(builder, one, one, [0] * lanes)


def sum_of_lanes(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = (shuffled(builder, vector, vector, [*range(i, i + half)]) for i in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, INT32(0))


def call_named(builder: Any, name: str, *arguments: Any) -> Any:
    """A function of LLVM or the C library whose result has its arguments' type."""
    signature = ir.FunctionType(arguments[0].type, [one.type for one in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    return call_named(builder, f"llvm.{name}.v{vectors[0].type.count}f32", *vectors)


def call_address(builder: Any, address: Any, *arguments: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)
