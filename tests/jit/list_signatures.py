"""Write steenrod/jit/signatures.json, by watching which kernels small runs call.

    python -m tests.jit.list_signatures [--check]

Run it after adding a kernel that Python calls, or changing the arguments of one. With --check it
writes nothing, and prints what the file lacks or has too much.
"""

import contextlib
import io
import json
import sys
import tempfile

from actors.cli import run
from steenrod.jit import signatures
from steenrod.jit.decorators import CKernel, CpuKernel

WORK = {
    "resolve": ["resolve", "S_2", "--stem", "30", "--save", "{}/two"],
    "products": ["products", "{}/two"],
    "d2": ["d2", "{}/two"],
    "pieces": ["resolve", "S_3", "--stem", "60", "--save", "{}/three"],
}


def compiled_kernels():
    for module_name, module in sorted(sys.modules.items()):
        if module_name.startswith("steenrod."):
            for name, kernel in sorted(vars(module).items()):
                if isinstance(kernel, CpuKernel | CKernel) and kernel.__module__ == module_name:
                    yield from ((f"{module_name}:{name}", kernel, s) for s in kernel.signatures)


def watch():
    found = {}
    with tempfile.TemporaryDirectory() as save:
        for work, command in WORK.items():
            with contextlib.redirect_stdout(io.StringIO()):
                arguments = [each.format(save) for each in command]
                assert run([*arguments, "--device", "cpu", "--threads", "1"]) == 0
            for name, kernel, signature in compiled_kernels():
                size = kernel._cache.file(signature).stat()
                arguments = [signatures.describe_type(kind) for kind in signature]
                listed = signatures.ListedKernel(work, name, arguments, size.st_size >> 10)
                assert listed.signature == signature, f"{name} has a type that cannot be listed"
                assert not listed.is_missing(), f"{name} is not found in the cache"
                found.setdefault((name, signature), listed)
    return sorted(found.values(), key=lambda listed: json.dumps(listed))


def main(check):
    if not check:
        signatures.LIST_FILE.write_text("[]")
        signatures.LIST_FILE.write_text("[\n" + ",\n".join(map(json.dumps, watch())) + "\n]\n")
        return
    called, listed = (
        {json.dumps(k[:3]) for k in ks} for ks in (watch(), signatures.listed_kernels())
    )
    for line in sorted(called ^ listed):
        print("not listed:" if line in called else "not called:", line)


if __name__ == "__main__":
    main("--check" in sys.argv[1:])
