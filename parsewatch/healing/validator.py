"""The user's schema or parser, made to reject the faults that parsers let through."""

import json
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import (
    BaseGenerationOutputParser,
    BaseLLMOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
)
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.pydantic import is_basemodel_subclass
from typing_extensions import is_typeddict

from parsewatch.diagnosis import diagnose
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.diagnosis.repairing.fitting import Units
from parsewatch.diagnosis.repairing.numbers import with_every_digit
from parsewatch.diagnosis.repairing.repairs import Repair, mend
from parsewatch.diagnosis.schema.contract import Contract, contract_of
from parsewatch.diagnosis.schema.error_issues import reported_issues
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.user_code import UserCode, user_code_of
from parsewatch.diagnosis.schema.validation import Issue
from parsewatch.healing.screening import Question, WithheldError, find_doubt
from parsewatch.libraries.exceptions import ValidationIssues, is_syntax_error
from parsewatch.libraries.introspection import causes, field
from parsewatch.libraries.langchain_messages import read_message
from parsewatch.libraries.langchain_parsers import kind_of, schema_name, schema_of
from parsewatch.libraries.responses import Response
from parsewatch.records import Finding


class Validator(BaseGenerationOutputParser[Any]):
    parser: Any
    json_schema: Any = None
    """The schema, where the parser does not validate and `heal` does."""
    contract: Any = None
    """That schema's `Contract`."""
    repairs: bool = True
    units: Any = None
    other_tools: frozenset[str] = frozenset()
    """The tools that are bound beside the schema's own."""
    question: Any = Question()

    @classmethod
    def of(cls, given: Any, *, repairs: bool, units: Units | None, tools: set[str]) -> "Validator":
        parser = _parser_for(given)
        validator = cls(parser=parser, repairs=repairs, units=units)
        schema = given if _is_plain_schema(given) else schema_of(parser)
        if kind_of(parser) == "json" and schema is not None and not validator._fixes_itself:
            validator.contract = contract_of(schema, is_converted=False)
            validator.json_schema = json.loads(schema_text(schema) or "{}")
        if kind_of(parser) != "tools" and (schema := schema_of(validator)):
            name = schema_name(schema)
            validator.other_tools = frozenset(tools - {name} if name in tools else ())
        return validator

    def answering(self, question: Question) -> "Validator":
        return self.model_copy(update={"question": question})

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = field(result[0], "message")
        response = read_message(message)
        is_screened = self._screen(response)
        if (value := self._parsed_by_client(message)) is None:
            if isinstance(self.parser, BaseLLMOutputParser):
                value = self.parser.parse_result(self._readable(message, response))
            else:
                value = self.parser.invoke(message)
        return self._checked(response, value, is_screened)

    async def aparse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = field(result[0], "message")
        response = read_message(message)
        is_screened = self._screen(response)
        if (value := self._parsed_by_client(message)) is None:
            if isinstance(self.parser, BaseLLMOutputParser):
                value = await self.parser.aparse_result(self._readable(message, response))
            else:
                value = await self.parser.ainvoke(message)
        return self._checked(response, value, is_screened)

    def findings(self, response: Response, error: Exception | None) -> tuple[Finding, ...]:
        schema, tool = self._schema(response), _tool_name(response)
        output, finish = response.output, response.finish_reason
        return tuple(diagnose(output, schema, error, finish, kind_of(self), tool, not error))

    def repaired(self, response: Response, error: Exception, message: Any) -> AIMessage | None:
        """The output as it should have been, unless the user's validators have had their turn."""
        if self._user_code(response).has_validators and self._was_validated(
            response, error, message
        ):
            return None
        mended = self._mended(response)
        if mended is None:
            return None
        if kind_of(self) == "tools" and response.tool_calls and isinstance(mended.value, dict):
            call = response.tool_calls[0]
            return AIMessage(
                "", tool_calls=[{"name": call.name, "args": mended.value, "id": call.id}]
            )
        return AIMessage(mended.text)

    def format_instructions(self) -> str:
        """The JSON Schema, else whatever the parser says of its format."""
        if schema := schema_text(schema_of(self)):
            return schema
        try:
            return str(self.parser.get_format_instructions())
        except (AttributeError, NotImplementedError):
            return ""

    @property
    def _fixes_itself(self) -> bool:
        """A fixing parser may make its value from another answer than the one that it is given."""
        return field(self.parser, "retry_chain") is not None

    def _schema(self, response: Response) -> Any:
        return schema_of(self, _tool_name(response))

    def _user_code(self, response: Response) -> UserCode:
        if self.contract:
            return UserCode(has_validators=False, lenient_keys=frozenset())
        schema = self._schema(response)
        return user_code_of(schema if isinstance(schema, type) else None)

    def _contract(self, response: Response) -> Contract:
        contract: Contract = self.contract or contract_of(self._schema(response), is_converted=True)
        is_lenient = self._user_code(response).reads_other_keys
        return replace(contract, drops_unknown_keys=False) if is_lenient else contract

    def _mended(self, response: Response) -> Repair | None:
        is_mendable = self.repairs and kind_of(self) in JSON_PARSERS
        if not is_mendable or _tool_name(response) in self.other_tools:
            return None
        contract = self._contract(response)
        mended = mend(response.output, contract, self.units)
        if not (mended and mended.steps):
            return None
        # The mended text has lost its prose, which is part of the evidence for an echo.
        doubt = find_doubt(response, contract, self.question, reads_as_json=False)
        return None if doubt else mended

    def _screen(self, response: Response) -> bool:
        """Raises for an output that the parser must not see. Returns whether it could tell."""
        kind = kind_of(self)
        if _tool_name(response) in self.other_tools:
            raise WithheldError("The reply calls an unknown tool, and not the one for the answer.")
        if self._fixes_itself or kind not in JSON_PARSERS:
            return False
        value = parse_leniently(response.output)
        if value is REJECTED or (kind == "custom" and not isinstance(value, dict | list)):
            return False
        if kind == "tools" and len(response.tool_calls) != 1:
            return False
        self._reject_silent_faults(response, WithheldError)
        contract, user_code = self._contract(response), self._user_code(response)
        if doubt := find_doubt(response, contract, self.question, reads_as_json=kind != "custom"):
            raise WithheldError(doubt.reason)
        if self.contract and (issues := self.contract.issues(value)):
            raise _breach(issues)
        if user_code.has_validators:
            # An output that is bound to fail would spend the validators' one turn.
            issues = contract.issues(value)
            if issues and not user_code.may_accept(issues) and self._mended(response):
                raise _breach(issues)
        return True

    def _checked(self, response: Response, value: Any, is_screened: bool) -> Any:
        if not (is_screened or self._fixes_itself):
            self._reject_silent_faults(response, OutputParserException)
        if kind_of(self) == "tools" and value in (None, []):
            raise OutputParserException("The reply has no valid tool call.")
        return with_every_digit(value, self.contract) if self.contract else value

    def _reject_silent_faults(self, response: Response, error: type[Exception]) -> None:
        if findings := self.findings(response, None):
            faults = ", ".join(f"{each.category} {each.field or ''}".strip() for each in findings)
            raise error(f"The parser let a fault through: {faults}")

    def _was_validated(self, response: Response, error: Exception, message: Any) -> bool:
        if self._parsed_by_client(message) is not None:
            return True
        if isinstance(error, WithheldError):
            return False
        if reported_issues(error):
            return True
        is_unread = any(map(is_syntax_error, causes(error))) or "json_invalid" in str(error)
        return not is_unread and parse_leniently(response.output) is not REJECTED

    def _parsed_by_client(self, message: Any) -> Any:
        """OpenAI's client has already run the class that it was given as a response format."""
        parsed = (field(message, "additional_kwargs") or {}).get("parsed")
        is_stock = type(self.parser) is PydanticOutputParser
        return parsed if is_stock and type(parsed) is self.parser.pydantic_object else None

    def _readable(self, message: AIMessage, response: Response) -> list[Generation]:
        """A parser of text gets the arguments, where the model answered with a tool call."""
        if response.tool_calls and kind_of(self) in ("pydantic", "json"):
            return [Generation(text=response.output)]
        return [ChatGeneration(message=message)]


def _is_plain_schema(given: Any) -> bool:
    return isinstance(given, dict | bool) or is_typeddict(given)


def _parser_for(given: Any) -> Any:
    if isinstance(given, type) and is_basemodel_subclass(given):
        return PydanticOutputParser(pydantic_object=given)
    if _is_plain_schema(given):
        return JsonOutputParser()
    if isinstance(given, BaseLLMOutputParser | Runnable):
        return given
    if callable(given) and not isinstance(given, type):
        return RunnableLambda[AIMessage, str](lambda message: read_message(message).output) | given
    raise TypeError(
        "heal needs a pydantic class, a TypedDict, a JSON Schema, a parser or a function, "
        f"not {given!r}."
    )


def _tool_name(response: Response) -> str | None:
    return response.tool_calls[0].name if response.tool_calls else None


def _breach(issues: list[Issue]) -> WithheldError:
    cause = ValidationIssues(
        [{"loc": each.path, "type": each.type, "msg": each.message or each.type} for each in issues]
    )
    error = WithheldError(f"The answer does not fit the schema.\n{cause}")
    error.__cause__ = cause
    return error
