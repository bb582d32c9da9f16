"""Reads YAML, and a YAML file into a pydantic model, with errors that name the line and the fix."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner, ScannerError

from stream_guard.errors import ContractError

Model = TypeVar("Model", bound=BaseModel)
MAX_FILE_BYTES = 1024 * 1024
_MAX_BRACKETS = 250
_MAX_PROBLEMS = 10
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()


class _Constructor(RoundTripConstructor):
    def construct_scalar(self, node: Any) -> Any:
        """JSON writes an emoji as two escapes, which YAML leaves as halves that no text can hold."""
        if isinstance(node.value, str):
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return super().construct_scalar(node)


class _Shallow(Scanner):
    """The scanner looks at every open bracket for each token, so a thousand of them take it many seconds."""

    def fetch_flow_collection_start(self, *arguments: Any, **named: Any) -> None:
        if self.flow_level >= _MAX_BRACKETS:
            problem = f"brackets are nested more than the limit of {_MAX_BRACKETS} deep"
            raise ScannerError(problem=problem, problem_mark=self.reader.get_mark())
        super().fetch_flow_collection_start(*arguments, **named)


def load_yaml(file: Path, model: type[Model]) -> Model:
    """Raises ContractError. Validators find `file` and `folder` in their context."""
    yaml = YAML()
    yaml.Constructor = _Constructor
    document = parse_yaml(_read(file), str(file), yaml)
    if not isinstance(document, dict):
        keys = ", ".join(name for name, field in model.model_fields.items() if field.is_required())
        raise ContractError(f"{file}: expected YAML with the keys {keys or ', '.join(model.model_fields)}")
    try:
        return model.model_validate(document, context={"file": file, "folder": file.parent})
    except ValidationError as error:
        # An unknown key comes first: it is often the cause of a missing one.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        lines = dict.fromkeys(_explain(file, document, model, each) for each in problems[:_MAX_PROBLEMS])
        raise ContractError("\n".join(lines)) from None


def _read(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ContractError(f"{file} is larger than the limit of 1 MiB; is it the right file?")
        return file.read_bytes()
    except OSError as error:
        raise ContractError(f"cannot read {file}: {error.strerror}") from None


def parse_yaml(content: bytes, file: str, yaml: YAML) -> Any:
    """Raises ContractError."""
    yaml.Scanner = type("Scanner", (_Shallow, yaml.Scanner or Scanner), {})
    try:
        return yaml.load(content)
    except ReaderError:
        raise ContractError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        if content.lstrip().startswith(b"```"):
            hint += "; take out the lines with ```, which only mark code in Markdown"
        if _NO_BREAK_SPACE in content:
            pasted = content.count(b"\n", 0, content.index(_NO_BREAK_SPACE)) + 1
            hint += f"; line {pasted} holds a no-break space, which YAML does not take for a space"
        raise ContractError(f"{file}, line {line}: not valid YAML: {error.problem}{hint}") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise ContractError(f"{file}: not valid YAML: {error}") from None


def _explain(file: Path, document: Any, model: type[BaseModel], problem: ErrorDetails) -> str:
    location = problem["loc"]
    line, place = _locate(document, location)
    match problem["type"]:
        case "extra_forbidden":
            keys = list(_model_at(model, location[:-1]).model_fields)
            nearest = get_close_matches(str(location[-1]).lower(), keys, n=1, cutoff=0.5)
            hint = f"did you mean `{nearest[0]}`?" if nearest else f"the keys here are {', '.join(keys)}"
            return f"{file}, line {line}: unknown key `{place}`; {hint}"
        case "missing":
            message = f"the key `{location[-1]}` is required; add it"
        case "tuple_type":
            message = "expected a list"
        case "model_type":
            message = f"expected the keys {', '.join(_model_at(model, location).model_fields)}"
        case _:
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{file}, line {line}: {place}: {message}" if place else f"{file}: {message}"


def _locate(document: Any, location: tuple[int | str, ...]) -> tuple[int, str]:
    """The line and the dotted name of the deepest part of `location` that the document has."""
    node, line, place = document, 0, ""
    for step in location:
        if isinstance(node, Mapping) and step in node:
            place += f".{step}"
        elif isinstance(node, list) and isinstance(step, int):
            place += f"[{step}]"
        else:
            break
        positions = getattr(getattr(node, "lc", None), "data", None) or {}
        line = positions.get(step, [line])[0]
        node = node[step]
    return line + 1, place.removeprefix(".")


def _model_at(model: type[BaseModel], location: tuple[int | str, ...]) -> type[BaseModel]:
    for step in location:
        if isinstance(step, str) and step in model.model_fields:
            model = next(_models_in(model.model_fields[step].annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
