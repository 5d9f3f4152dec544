"""One function's result as the next one's argument, with no server."""

from pydantic import ValidationError

from synedrix.domain.errors import show_path
from synedrix.domain.values.contracts import Contract
from synedrix.sdk.results import Unstorable, storable
from synedrix.sdk.signatures import Signature


class Stopped(Exception):
    pass


def relay(hint):
    def function(value): ...

    function.__annotations__ = {"value": hint, "return": hint}
    return function


def stored(value, signature):
    try:
        result = storable(value, "result", 10**6, 50, signature.result_shape)
    except Unstorable as flaw:
        raise Stopped(flaw) from None
    for breach in signature.output.breaches(result) if signature.output else ():
        raise Stopped(f"{show_path(('result', *breach.path))}: {breach.message}")
    return result


def received(written, signature):
    for breach in Contract(signature.input_schema).breaches({"value": written}):
        raise Stopped(f"{show_path(('input', *breach.path))}: {breach.message}")
    try:
        return signature.arguments({"value": written}, None)["value"]
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        raise Stopped(f"{show_path(('input', *fault['loc']))}: {fault['msg']}") from None


def passed_on(hint, value):
    signature = Signature(relay(hint))
    return received(stored(value, signature), signature)
