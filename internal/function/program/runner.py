# Towline's runner for --python. Arguments: FILE FUNCTION BATCH CONCURRENCY DISCARD.
# It reads lines of "NUMBER JSON", and prints "NUMBER ANSWER" for each, in any order.
import os
import sys

sys.path = [folder for folder in sys.path if folder]  # files in the current folder could hide the modules below

import base64
import decimal
import importlib.machinery
import importlib.util
import inspect
import json
import re
import threading
import traceback
import types

path, name, batch, concurrency = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
discard = sys.argv[5] == "true"

# The protocol gets files of its own, so nothing that the function prints or reads can disturb it.
requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
replying = threading.Lock()


class Retry(Exception):
    """Raise it to have the call made again, in `after` seconds at the earliest."""

    def __init__(self, why="", after=None):
        super().__init__(why)
        self.after = after


def load():
    towline = sys.modules["towline"] = types.ModuleType("towline")
    towline.Retry = Retry
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    stem = os.path.splitext(os.path.basename(path))[0]
    loader = importlib.machinery.SourceFileLoader(stem, os.path.abspath(path))
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(stem, loader))
    sys.modules.setdefault(stem, module)
    # Cached bytecode would hide an edit that keeps the file's size and second.
    exec(compile(loader.get_data(loader.path), loader.path, "exec"), module.__dict__)
    if not callable(getattr(module, name, None)):
        sys.exit(f"{path} has no function {name}")
    return getattr(module, name)


def allow_sockets():
    try:
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 1024 + 2 * concurrency
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
    except (ImportError, ValueError, OSError):
        pass  # the function's own errors will tell


def exact(text):
    """Returns a float, unless that would be another number."""
    number = float(text)
    if len(text) <= 15 or decimal.Decimal(repr(number)) == decimal.Decimal(text):
        return number
    return decimal.Decimal(text)


def unwrap_bytes(fields):
    return base64.b64decode(fields["_base64"]) if fields.keys() == {"_base64"} else fields


# The json module cannot print a Decimal as a number, so it prints a marked string, which is then unquoted.
mark = os.urandom(8).hex()
marked = re.compile(f'"{mark}([^"]*)"')


def plain(value):
    """Returns what stands in JSON for a value that the json module does not know."""
    if isinstance(value, decimal.Decimal):
        return mark + str(value) if value.is_finite() else float(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"_base64": base64.b64encode(value).decode()}
    for method in ("isoformat", "tolist", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "__dataclass_fields__"):
        return {field: getattr(value, field) for field in value.__dataclass_fields__}
    if isinstance(value, BaseException):
        return failure(value)
    if type(value).__name__ == "UUID":
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no form in JSON")


decode = json.JSONDecoder(parse_float=exact).decode
decode_bytes = json.JSONDecoder(parse_float=exact, object_hook=unwrap_bytes).decode
encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=plain).encode


def failure(error):
    if any(kind.__name__ == "Retry" for kind in type(error).__mro__):
        after = getattr(error, "after", None)
        if hasattr(after, "total_seconds"):
            after = after.total_seconds()
        return {"_retry": str(error) or True, "after": str(after)}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != "<string>"]
    own = [frame for frame in frames[:-1] if frame.filename == os.path.abspath(path)]
    places = [f"{os.path.basename(f.filename)}:{f.lineno} in {f.name}" for f in own[-1:] + frames[-1:]]
    where = f" (at {', then '.join(places)})" if places else ""
    return {"_reject": f"{type(error).__name__}: {str(error)[:700]}{where}"}


def parse(line):
    text = line.partition(b" ")[2].decode()
    return (decode_bytes if '"_base64"' in text else decode)(text)


def spell(answer):
    try:
        return encode(answer)
    except Exception as error:
        return encode({"_reject": f"{culprit(answer)} cannot be stored: {str(error)[:700]}"})


def culprit(answer):
    """Names the field of an answer that cannot be encoded."""
    for row in answer if isinstance(answer, (list, tuple)) else [answer]:
        for field, value in row.items() if isinstance(row, dict) else ():
            try:
                encode(value)
            except Exception:
                return f"the answer's field {field}"
    return "the answer"


def spell_batch(answers, records):
    if isinstance(answers, BaseException):
        return spell(answers)
    if answers is None and discard:
        answers = [None] * records
    elif hasattr(answers, "tolist"):
        answers = answers.tolist()
    if not isinstance(answers, (list, tuple)) or len(answers) != records:
        return spell(ValueError(f"with --batch, {name} must return a list with an answer for each of its records"))
    try:
        return encode(answers)
    except Exception:
        return "[" + ",".join(map(spell, answers)) + "]"


def reply(number, answer, records):
    text = spell_batch(answer, records) if batch else spell(answer)
    if mark in text:
        text = marked.sub(r"\1", text)
    with replying:
        replies.write(f"{number} {text}\n".encode())
        replies.flush()


def call(function, line):
    number, records = line.partition(b" ")[0].decode(), 0
    try:
        argument = parse(line)
        records = len(argument)
        answer = function(argument)
        if isinstance(answer, types.GeneratorType):
            answer = list(answer)
    except BaseException as error:
        answer = error
    reply(number, answer, records)


async def call_async(function, line):
    number, records = line.partition(b" ")[0].decode(), 0
    try:
        argument = parse(line)
        records = len(argument)
        answer = function(argument)
        if inspect.isasyncgen(answer):
            answer = [row async for row in answer]
        elif inspect.isawaitable(answer):
            answer = await answer
    except BaseException as error:
        answer = error
    reply(number, answer, records)


async def serve_async(function):
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, lines = asyncio.get_running_loop(), asyncio.Queue()
    loop.set_default_executor(ThreadPoolExecutor(max(concurrency, 32)))

    def read():
        for line in requests:
            loop.call_soon_threadsafe(lines.put_nowait, line)
        for _ in range(concurrency):
            loop.call_soon_threadsafe(lines.put_nowait, None)

    async def work():
        while line := await lines.get():
            await call_async(function, line)

    threading.Thread(target=read, daemon=True).start()
    await asyncio.gather(*[work() for _ in range(concurrency)])


def is_async(function):
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.iscoroutinefunction(form) or inspect.isasyncgenfunction(form) for form in forms)


def main():
    allow_sockets()
    function = load()
    if is_async(function):
        import asyncio

        asyncio.run(serve_async(function))
    elif concurrency > 1:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(concurrency) as threads:
            for line in requests:
                threads.submit(call, function, line)
    else:
        for line in requests:
            call(function, line)


main()
