"""A call or a rejection rests on something that happened, never on a name or a word."""

import json
import re
import xml.etree.ElementTree as ET
from contextlib import suppress

import pytest
import yaml
from langchain.agents import create_agent
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import (
    BaseOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
    StrOutputParser,
)
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel, ValidationError

import parsewatch
from tests.mock_providers import Answer, Http, Provider, error
from tests.scenarios.models import (
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    Person,
    ScriptedModel,
    person_parser,
)
from tests.user import outcome_of

CHATS = [
    PROSE,
    "[1] Lovelace, A. (1843). Notes.",
    'Set {"name": 1} if you like, and then restart it.',
]


class Settings(BaseModel):
    name: str = "app"
    port: int


def extract_keywords(text):
    return text.split()


def validate_length(text):
    return len(text) < 280


def reads_settings(text):
    try:
        return Settings.model_validate_json('{"port": 80}').port
    except ValidationError:
        return None


def searches(text):
    return json.loads(f'{{"asked": {len(text)}}}')["hits"]


def routes(text):
    try:
        return json.loads(text)
    except ValueError:
        return {"reply": text}


UNRELATED_STEPS = {
    "extract_keywords": extract_keywords,
    "validate_length": validate_length,
    "reads_settings": reads_settings,
    "searches": searches,
    "routes": routes,
    "length": lambda text: len(text),
    "empty_file": lambda text: json.loads(""),
    "broken_file": lambda text: json.loads('{"port": 80,}'),
    "broken_yaml": lambda text: yaml.safe_load("port: [80"),
    "broken_xml": lambda text: ET.fromstring("<port>80"),
    "no_settings": lambda text: Settings(),
    "bad_settings": lambda text: Settings(port=80.5),
    "word_by_chance": lambda text: Settings(port=text.split()[1]),
    "key_by_chance": lambda text: {"name": "bot", "length": len(text)},
    "returns_an_error": lambda text: {
        "problem": outcome_of(Settings.model_validate, {"port": "x"})
    },
}


@pytest.mark.parametrize("step", UNRELATED_STEPS.values(), ids=UNRELATED_STEPS)
def test_chat_before_a_step_that_handles_other_data_is_no_call(step, user):
    chain = PROMPT | ScriptedModel(*CHATS) | StrOutputParser() | step
    for _ in CHATS:
        user.invoke(chain, INPUT)
    assert user.causes() == []


def find_json(text):
    return json.loads(re.search(r"\{.*\}", text).group())


@pytest.mark.parametrize(
    ("step", "good", "bad"),
    [
        (lambda text: yaml.safe_load(text), "name: Ada\nage: 36", "name: [Ada\nage: 36"),
        (lambda text: ET.fromstring(text), "<person>Ada</person>", "<person>Ada & Bob</person>"),
        (lambda text: json.loads(text)["age"], GOOD, NO_AGE),
        (lambda text: json.loads(text)["age"] > 18, GOOD, PROSE),
        (lambda text: json.loads(text[text.find("{") : text.rfind("}") + 1]), GOOD, PROSE),
        (find_json, f"Here: {GOOD}", PROSE),
        (lambda text: outcome_of(Person.model_validate_json, text), GOOD, WORDY_AGE),
        (lambda text: float(text), "0.5", PROSE),
    ],
    ids=["yaml", "xml", "key", "computed", "cut", "search", "returned_error", "number"],
)
def test_a_step_that_parses_is_seen_by_what_it_does(step, good, bad, user):
    chain = PROMPT | ScriptedModel(good, bad) | StrOutputParser() | step
    for _ in range(2):
        user.invoke(chain, INPUT)
    assert [outcome for outcome, _ in user.causes()] == ["first_try", "failed"]


def graph_of(model, parser, complain, *, tries=1, feedback=True, key="error"):
    """ask, then a node that may complain, and then ask again."""

    def ask(state):
        hint = state.get(key) if feedback else None
        draft = (PROMPT | model | parser).invoke({"text": f"Ada is 36. {hint or ''}".strip()})
        return {"draft": draft, "tries": state.get("tries", 0) + 1}

    def validate_and_check_json(state):
        return {**state, key: complain(state["draft"])}

    graph = StateGraph(dict).add_sequence([ask, validate_and_check_json]).add_edge(START, "ask")
    return graph.add_conditional_edges(
        "validate_and_check_json", lambda s: "ask" if s[key] and s["tries"] < tries else END
    ).compile()


OTHER_TROUBLE = [
    "server closed the connection unexpectedly",
    "invalid credentials: the field `password` is required",
    "数据库校验失败：缺少连接",
    "Expecting value: line 1 column 1 (char 0)",
    str(outcome_of(Settings.model_validate, {"port": "eighty"})),
    outcome_of(Settings.model_validate, {}),
    outcome_of(Settings.model_validate, {"host": "db"}).errors(),
    outcome_of(json.loads, "<html>502</html>"),
]


@pytest.mark.parametrize("trouble", OTHER_TROUBLE, ids=range(len(OTHER_TROUBLE)))
def test_a_nodes_own_trouble_rejects_no_answer_and_makes_no_call(trouble, user):
    for output, parser in (
        (GOOD, person_parser()),
        (GOOD, JsonOutputParser()),
        (PROSE, StrOutputParser()),
    ):
        user.invoke(graph_of(ScriptedModel(output), parser, lambda _: trouble), {})
    assert user.causes() == [("first_try", [None])] * 2


def test_a_graph_that_starts_over_after_an_outage_has_two_good_calls(user):
    model = ScriptedModel(GOOD, GOOD)
    user.invoke(
        graph_of(model, person_parser(), lambda _: "db is down", tries=2, feedback=False), {}
    )
    assert user.causes() == [("first_try", [None])] * 2


def test_a_critique_of_prose_is_no_call(user):
    model = ScriptedModel(PROSE, PROSE)
    user.invoke(graph_of(model, StrOutputParser(), lambda _: "invalid: too short", tries=2), {})
    assert (model.requests, user.causes()) == (2, [])


@pytest.mark.parametrize(
    "parser", [person_parser(), JsonOutputParser(), StrOutputParser()], ids=type
)
@pytest.mark.parametrize(
    ("last", "outcome"), [('{"name": "Ada", "age": 63}', "recovered"), (GOOD, "failed")]
)
def test_a_complaint_in_any_words_counts_once_the_model_is_shown_it(parser, last, outcome, user):
    def complain(draft):
        return "太年轻" if "36" in str(draft) else None

    user.invoke(graph_of(ScriptedModel(GOOD, last), parser, complain, tries=2), {})
    assert [(got, len(attempts)) for got, attempts in user.causes()] == [(outcome, 2)]


@pytest.mark.parametrize("key", ["error", "feedback"])
def test_a_caught_error_names_its_class_wherever_that_is_defined(key, user):
    class Visitor(BaseModel):
        name: str
        age: int

    def complain(draft):
        return str(outcome_of(Visitor.model_validate_json, draft))

    user.invoke(graph_of(ScriptedModel(WORDY_AGE), StrOutputParser(), complain, key=key), {})
    (call,) = user.calls()
    assert (call["outcome"], list(call["schema"]["properties"])) == ("failed", ["name", "age"])


def test_a_loop_that_shows_the_model_its_error_has_retried(user):
    model = ScriptedModel(PROSE, GOOD)

    def extract(text):
        for _ in range(2):
            answer = model.invoke(text).content
            with suppress(ValidationError):
                return Person.model_validate_json(answer)
            text += f"\n{outcome_of(Person.model_validate_json, answer)}"
        return None

    user.invoke(RunnableLambda(extract), "Ada is 36.")
    assert user.causes() == [("recovered", ["response.wrong_format", None])]


@tool
def enrol(course: str, seats: int) -> str:
    """Reserve seats on a course."""
    return "reserved"


ARGUMENTS = '{"course": "Algebra", "seats": 2}'
CALLS_AS_TEXT = [
    f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>enrol<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜>",
    '<｜DSML｜invoke name="enrol"><｜DSML｜parameter name="seats" string="false">2',
    f"<|channel|>commentary to=functions.enrol <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"assistantcommentary to=functions.enrol json{ARGUMENTS}",
    'call:enrol{course:<|"|>Algebra<|"|>,seats:2}',
    '```tool_code\nprint(enrol(course="Algebra", seats=2))\n```',
    f'<tool_call>\n{{"name": "enroll", "arguments": {ARGUMENTS}}}\n</tool_call>',
    f'好的。\n```json\n{{"arguments": {ARGUMENTS}, "name": "enrol"}}\n```',
    f"<function=enrol>{ARGUMENTS}</function>",
    '[enrol(course="Algebra", seats=2)]',
    f"[TOOL_CALLS]enrol[ARGS]{ARGUMENTS}",
    f"Action: enrol\nAction Input: {ARGUMENTS}",
    "Thought: book it.\nAction: enrol\nAction Input: Algebra",
    'enrol("Algebra", 2)',
    f'{{"function_name": "enrol", "args": {ARGUMENTS}}}',
    "<enrol>\n<course>Algebra</course>\n</enrol>",
]
MENTIONS = [
    "I can use the enrol tool, which takes a course and seats. Shall I?",
    "Done: I called `enrol(course='Algebra', seats=2)` for you.",
    f"You are enrolled: {ARGUMENTS}",
    f"<think>I could write <tool_call>enrol{ARGUMENTS}, but not yet.</think>Which term?",
    "Qwen wraps its calls in `<tool_call>` tags.",
    f"I called enrol {ARGUMENTS} and it went through.",
    'My tools are [{"name": "enrol", "description": "Reserve seats"}].',
    '{"tool": "enrol", "result": "reserved"}',
    "To enrol (course fees apply), tell me how many seats.",
]


def test_a_tool_call_in_any_templates_notation_is_a_failure_and_a_mention_is_none(user):
    texts = CALLS_AS_TEXT + MENTIONS
    agent = create_agent(ScriptedModel(*texts), [enrol])
    for _ in texts:
        user.invoke(agent, {"messages": [("user", "Two seats on Algebra, please.")]})
    assert [call["attempts"][0]["output"] for call in user.calls()] == CALLS_AS_TEXT
    assert user.causes() == [("failed", ["response.tool_protocol"])] * len(CALLS_AS_TEXT)


def test_a_tool_call_that_is_lost_in_the_server_shares_the_slice_of_the_good_ones(user):
    replies = [
        Answer(reasoning=f'<tool_call>{{"name": "enrol", "arguments": {ARGUMENTS}}}</tool_call>'),
        error(500, "Failed to parse tool call arguments as JSON"),
        Answer(call=("enrol", ARGUMENTS)),
        Answer(reasoning="All is done, and there is nothing to add."),
    ]
    agent = create_agent(Provider("deepseek", *replies).llm, [enrol])
    for _ in range(3):
        user.invoke(agent, {"messages": [("user", "Two seats on Algebra, please.")]})
    assert [outcome for outcome, _ in user.causes()] == ["failed", "failed", "first_try"]
    assert [call["schema"]["title"] for call in user.calls()] == ["enrol"] * 3


def test_a_response_with_no_choices_is_the_providers_fault_and_no_call_in_chat(user):
    llm = Provider("openai", Http(200, {"id": "c", "model": "m", "choices": []})).llm
    for parser in (person_parser(), StrOutputParser()):
        user.invoke(llm | parser)
    assert user.causes() == [("failed", ["provider.unavailable"])]


@pytest.mark.parametrize("include_raw", [False, True])
@pytest.mark.parametrize("schema", [Person, Person.model_json_schema()], ids=["class", "dict"])
@pytest.mark.parametrize(
    ("name", "method"),
    [
        *(("openai", method) for method in ("function_calling", "json_schema", "json_mode")),
        *((name, "function_calling") for name in ("anthropic", "groq", "ollama")),
        *((name, "json_schema") for name in ("anthropic", "responses", "gemini", "ollama")),
    ],
)
def test_every_outcome_of_a_chain_has_one_version_and_name(name, method, schema, include_raw, user):
    answers = [
        Answer(call=("Person", output)) if method == "function_calling" else output
        for output in (GOOD, WORDY_AGE)
    ]
    llm = Provider(name, *answers, error(429, "Slow down.")).llm
    chain = PROMPT | llm.with_structured_output(schema, method=method, include_raw=include_raw)
    for _ in range(3):
        user.invoke(chain, INPUT)
    slices = [(call["chain"], call["prompt_version"], call["schema"]) for call in user.calls()]
    assert slices == slices[:1] * 3


class Envelope(BaseModel):
    text: str


@pytest.mark.parametrize("failed_fixes", [0, 1])
def test_a_repair_that_comes_in_an_envelope_is_a_retry(failed_fixes, user):
    fixed = json.dumps({"text": GOOD})
    model = ScriptedModel(
        WORDY_AGE, *([PROSE, json.dumps({"text": fixed})] if failed_fixes else [fixed])
    )

    def ask(prompt, schema):
        parser, output = PydanticOutputParser(pydantic_object=schema), model.invoke(prompt).content
        try:
            return parser.parse(output)
        except OutputParserException:
            return parser.parse(fix.invoke(f"Fix this: {output}").text)

    fix = RunnableLambda(lambda prompt: ask(prompt, Envelope))
    user.handler = parsewatch.watch()
    try:
        assert RunnableLambda(lambda text: ask(text, Person)).invoke("Ada is 36.").age == 36
    finally:
        parsewatch.unwatch()
    (call,) = user.calls()
    assert (call["outcome"], call["schema"]["title"]) == ("recovered", "Person")
    assert len(call["attempts"]) == 2 + failed_fixes


def test_a_parser_with_a_format_of_its_own_is_not_blamed_for_that_format(user):
    class Tagged(BaseOutputParser):
        def parse(self, text):
            return outcome_of(Person.model_validate, json.loads(text[6:-7])["person"])

    output = '<json>{"person": {"name": "Ada", "age": "36岁"}}</json>'
    user.invoke(ScriptedModel(output) | Tagged())
    (finding,) = user.calls()[0]["attempts"][0]["findings"]
    assert (finding["category"], finding["field"]) == ("value.unit_in_number", "person.age")
