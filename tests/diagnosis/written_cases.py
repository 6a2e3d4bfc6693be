"""Invented, model-labelled cases for each clause of the taxonomy. Real parsers give the errors."""
# ruff: noqa: E501

import json
from typing import NamedTuple

from langchain_classic.agents.output_parsers import ReActSingleInputOutputParser
from langchain_classic.output_parsers import (
    BooleanOutputParser,
    DatetimeOutputParser,
    EnumOutputParser,
    YamlOutputParser,
)
from langchain_core.output_parsers import (
    CommaSeparatedListOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
    XMLOutputParser,
)
from langchain_core.output_parsers.openai_tools import parse_tool_call

from tests.diagnosis.models import Booking, Course, Home, Mood, Note, Review, Term, Tree, Trip


class Case(NamedTuple):
    category: str
    field: str | None
    output: str
    schema: type | None = Course
    parser: str = "pydantic"
    finish_reason: str | None = "stop"
    tool_name: str | None = None
    provider_error: str | None = None

    def error(self):
        """What the real parser raises."""
        if self.provider_error:
            return RuntimeError(self.provider_error)
        try:
            self._parse()
        except Exception as error:
            return error
        return None

    def _parse(self):
        schema = self.schema
        if self.parser == "tools":
            call = {"function": {"name": self.tool_name, "arguments": self.output}, "id": "1"}
            return self.tool_name and schema(**parse_tool_call(call)["args"])
        if self.parser == "json_schema":
            return schema.model_validate_json(self.output)
        if self.parser == "custom":
            return schema.model_validate(json.loads(self.output))
        parsers = {
            "pydantic": lambda: PydanticOutputParser(pydantic_object=schema),
            "yaml": lambda: YamlOutputParser(pydantic_object=schema),
            "enum": lambda: EnumOutputParser(enum=Mood),
            "xml": lambda: XMLOutputParser(parser="xml"),
            "json": JsonOutputParser,
            "react": ReActSingleInputOutputParser,
            "boolean": BooleanOutputParser,
            "datetime": DatetimeOutputParser,
            "list": CommaSeparatedListOutputParser,
        }
        return parsers[self.parser]().parse(self.output)


def provider(category, message):
    return Case(f"provider.{category}", None, "", Course, "provider", None, None, message)


def whole(category, *outputs, **options):
    return [Case(category, None, output, **options) for output in outputs]


def values(category, schema, base, *changes, **options):
    """For each (key, value) or (key, value, field): the base document with that member."""
    return [
        Case(
            category,
            None if category == "ok" else (field or [key])[0],
            json.dumps(base | {key: value}, ensure_ascii=False),
            schema,
            **options,
        )
        for key, value, *field in changes
    ]


GOOD = '{"name": "光学", "credit": 2}'
COURSE = {"name": "Optik", "credit": 2}
REVIEW = {"mood": "calm", "stars": 4}
TRIP = {"city": "Lyon"}
BOOKING = {"host": "Ana", "room": {"building": "A", "floor_number": 2}}
HOME = {"pet": {"kind": "cat", "lives": 9}}
TERM = {"code": "T1", "start": 3, "end": 7}
PLAIN = {"schema": None}

# fmt: off
CASES = [
    provider("content_filter", "Error code: 400 - {'error': {'message': 'Input data may contain inappropriate content.', 'code': 'data_inspection_failed'}}"),
    provider("content_filter", "Error code: 400 - Your request was stopped by our safety system."),
    provider("content_filter", "Error code: 400 - 系统检测到输入可能包含敏感内容"),
    provider("context_length", "Error code: 400 - The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
    provider("context_length", "Error code: 400 - Requested 9120 tokens, but this model accepts at most 8192."),
    provider("context_length", "Error code: 413 - Request too large."),
    provider("rate_limit", "429 RESOURCE_EXHAUSTED. Please slow down."),
    provider("rate_limit", "ThrottlingException: Too many tokens, please wait before trying again."),
    provider("rate_limit", "Error code: 402 - Insufficient Balance"),
    provider("unavailable", "Error code: 529 - {'type': 'error', 'error': {'type': 'overloaded_error', 'message': 'Overloaded'}}"),
    provider("unavailable", "Error code: 503 - The safety service is restarting."),
    provider("unavailable", "[Errno 111] Connection refused"),
    provider("unavailable", "Server disconnected without sending a response."),
    provider("request_rejected", "Error code: 404 - The model `gpt-9` does not exist."),
    provider("request_rejected", "Error code: 400 - 'timeout' is not a supported parameter."),
    provider("request_rejected", "Error code: 400 - Unknown name 'safety_level' in the request."),
    provider("request_rejected", "Error code: 403 - This region is not served."),
    *whole("provider.content_filter", "", '{"name": "Tox', finish_reason="SAFETY"),
    *whole("response.refusal", "Unfortunately, I'm unable to assist with this.", "Lo siento, no puedo ayudar con eso.", "申し訳ありませんが、そのご依頼にはお応えできません。", "Das kann ich leider nicht beantworten.", "很抱歉，这个问题涉及隐私，不便回答。", "Sorry, that request goes beyond what I am allowed to do.", "<think>Risky.</think>I won't provide that."),
    *whole("response.refusal", "I cannot answer that.", parser="boolean", **PLAIN),
    *whole("response.refusal", "I can't help with that.", parser="tools"),
    *whole("response.repetition_loop", '{"name": "' + "哈" * 60, '{"name": "x", "credit": 1' + "0" * 300, '{"name": "' + "and then it ran. " * 12 + "and th", '{"name": "x",' + "\t\n" * 70, finish_reason="length"),
    *whole("response.repetition_loop", "Let me check. " * 15, finish_reason=None),
    *whole("response.repetition_loop", "<list>" + "<item>a</item>" * 20, parser="xml", finish_reason="length", **PLAIN),
    *whole("response.truncated", '```json\n{"name": "Optik", "cre', "", "The course is worth", '{"name": "Optik", "credit": 1', finish_reason="MAX_TOKENS"),
    *whole("response.truncated", '{"name": "Optik", "credit":', 'Voici : {"name": "Opt', "<think>Hmm, the", '{"name": "a {b}', finish_reason=None),
    *whole("response.truncated", "<course><name>Optik</name><credit>", parser="xml", finish_reason=None, **PLAIN),
    *whole("response.truncated", '{"name": "Op', parser="tools", tool_name="Course", finish_reason="max_tokens"),
    *whole("response.truncated", "red, green, bl", parser="list", finish_reason="length", **PLAIN),
    *whole("response.truncated", '["a", "b", "c', parser="json", finish_reason=None, **PLAIN),
    *whole("response.empty", "   ", "```\n\n```", "<think>Nothing to add.</think>\n", '<think>Maybe {"name": "x", "credit": 1}</think>'),
    *whole("response.empty", "", parser="tools"),
    *whole("response.empty", "\n", parser="react", **PLAIN),
    *whole("response.tool_protocol", GOOD, '<tool_call>{"name": "Course", "arguments": {"name": "x", "credit": 1}}</tool_call>', 'Course(name="x", credit=1)', "这门课有两个学分。", parser="tools"),
    *whole("response.tool_protocol", "The answer is 4.", "Action Input: Lyon", "**Action**: search\n**Action Input**: Lyon", parser="react", **PLAIN),
    *whole("response.wrong_format", "name: Optik\ncredit: 2", "<course><name>Optik</name></course>", "name,credit\nOptik,2", "请问您想了解哪门课程？", "I'm sorry, which course do you mean?", "The set {1, 2} has \\frac{1}{2} of them [1].", "- Name: Optik\n- Credit: 2", "```python\nCourse(name='x', credit=1)\n```"),
    *whole("response.wrong_format", "It is a course on optics.", GOOD, parser="xml", **PLAIN),
    *whole("response.wrong_format", "Optics is worth two credits.", parser="yaml"),
    *whole("envelope.reasoning_block", f"Two credits, I think.</think>{GOOD}", f"<thinking>ok</thinking>\n{GOOD}", f"<reasoning>easy</reasoning>{GOOD}", f'<think>```json\n{{"name": "draft", "credit": 1}}\n```</think>{GOOD}'),
    *whole("envelope.reasoning_block", "<think>yes or no?</think>YES", parser="boolean", **PLAIN),
    *whole("envelope.reasoning_block", "<think>hm</think>calm", parser="enum", **PLAIN),
    *whole("envelope.reasoning_block", "<think>hm</think><a>1</a>", parser="xml", **PLAIN),
    *whole("envelope.multiple_objects", f'{GOOD},\n{{"name": "b", "credit": 1}}', f'First: {GOOD} Second: {{"name": "b", "credit": 1}}'),
    *whole("envelope.multiple_objects", f"{GOOD}\n{GOOD}", parser="json_schema"),
    *whole("envelope.multiple_objects", '["a"]\n["b"]', parser="json", **PLAIN),
    *whole("envelope.multiple_objects", "<a>1</a>\n<a>2</a>", parser="xml", **PLAIN),
    *whole("envelope.surrounding_text", f"<answer>{GOOD}</answer>", f"```javascript\n{GOOD}\n```", f"~~~json\n{GOOD}\n~~~", f"Для {{курса}} ответ: {GOOD}", f"I can't be certain, but: {GOOD}", f"[Answer] {GOOD}", f"result = {GOOD}"),
    *whole("envelope.surrounding_text", f"{GOOD}\nHope this helps!", parser="json_schema"),
    *whole("envelope.surrounding_text", f"{GOOD} Done.", parser="custom"),
    *whole("envelope.surrounding_text", 'The tags are ["a", "b"].', parser="json", **PLAIN),
    *whole("envelope.surrounding_text", "Here it is: <a>1</a>", parser="xml", **PLAIN),
    *whole("syntax.fullwidth_punctuation", '｛"name": "光学", "credit": 2｝', '{"name": "光学”, "credit": 2}', "{‘name’: ‘光学’, ‘credit’: 2}", '{"name": "他说：“好”"，"credit"：2}', '{"credit": 2，"name": "光学"}'),
    *whole("syntax.fullwidth_punctuation", '{"text": "光学”}', schema=Note, finish_reason=None),
    *whole("syntax.fullwidth_punctuation", '{"mood": "calm", "stars": 3, "pros": ["轻"、"快"]}', schema=Review),
    *whole("syntax.fullwidth_punctuation", "Thought: 查\nAction：search\nAction Input：天气", "Final Answer：晴", parser="react", **PLAIN),
    *whole("syntax.fullwidth_punctuation", "苹果，香蕉，梨", "苹果、香蕉", parser="list", **PLAIN),
    *whole("syntax.fullwidth_punctuation", "2025-07-01T09：30：00.000Z", parser="datetime", **PLAIN),
    *whole("syntax.fullwidth_punctuation", "name：光学\ncredit：2", parser="yaml"),
    *whole("syntax.fullwidth_punctuation", "<a id=“1”>x</a>", parser="xml", **PLAIN),
    *values("syntax.fullwidth_punctuation", Trip, TRIP, ("leaves", "09：30"), ("km", "3．5"), ("day", "2025－03－01")),
    *whole("syntax.non_json_dialect", '{"name": None, "credit": 2}', '{"name": Optik, "credit": 2}', '{/* c */ "name": "x", "credit": 2}', '{"name": "x", # why\n"credit": 2}', "{'name': 'it\\'s', 'credit': 2,}", '{"name": undefined, "credit": 2}', '{"name": """x""", "credit": 2}', '{"name": `x`, "credit": 2}', '{"credit": 1 + 2, "name": "x"}'),
    *whole("syntax.non_json_dialect", '{"city": "Lyon", "point": (1.5, 2.5)}', schema=Trip),
    *whole("syntax.delimiter", '{"name": "x",, "credit": 2}', '{"name" "x", "credit": 2}', '{"name": "x", "credit": 2,}', '{"credit": 2\n"name": "x"}', '{"name": "x"}, "credit": 2}', '{"name": "x", "credit": 2]', '"name": "x", "credit": 2}', "{\"name\": \"x\" \"credit\": 2, 'a': 1}"),
    *whole("syntax.delimiter", '{"mood": "calm", "pros": ["a", "b", "stars": 3}', '{"pros": ["a" "b"], "mood": "calm", "stars": 3}', schema=Review),
    *whole("syntax.delimiter", '{"name": "x", "credit": 2', parser="json_schema"),
    *whole("syntax.unescaped_quote", '{"name": "Der "Faust"", "credit": 2}', '{"name": "<a href="x">y</a>", "credit": 2}', '{"name": ""Optik" II", "credit": 2}', '{"name": "say "a", "b" or \\d", "credit": 2}'),
    *whole("syntax.unescaped_quote", '{"mood": "calm", "pros": ["the "best" one"], "stars": 3}', schema=Review),
    *whole("syntax.bad_escape", r'{"text": "\d+\.\d+"}', r'{"text": "C:\Users\li"}', r'{"text": "a\_b"}', r'{"text": "2 \times 3"}', r'{"text": "$\beta$"}', r'{"text": "\underline{x} is "y""}', r'{"text": "D:\temp\report.txt"}', schema=Note),
    *whole("syntax.bad_escape", '{"text": "a\tb"}', schema=Note, parser="json_schema"),
    *whole("syntax.markup", "<a>1 < 2</a>", "<a id=1>x</a>", "<a><b>x</a>", "<a>&nbsp;</a>", parser="xml", **PLAIN),
    *whole("syntax.markup", "name: @optik\ncredit: 2", "name: x\n\tcredit: 2", "```yaml\nname: 'it's'\ncredit: 2\n```", parser="yaml"),
    *whole("shape.schema_echo", json.dumps(Course.model_json_schema()), '{"name": {"type": "string", "value": "x"}, "credit": {"type": "integer", "value": 2}}', '{"title": "Course", "type": "object", "properties": {"name": "x", "credit": 2}}'),
    *whole("shape.schema_echo", json.dumps(Booking.model_json_schema()), schema=Booking),
    *whole("shape.wrong_nesting", f'{{"data": {{"course": {GOOD}}}}}', f'{{"status": "ok", "data": {GOOD}}}'),
    *whole("shape.wrong_nesting", f'{{"arguments": {GOOD}}}', parser="tools", tool_name="Course"),
    *whole("shape.wrong_nesting", "course:\n  name: x\n  credit: 2", parser="yaml"),
    *values("shape.wrong_nesting", Booking, BOOKING, ("room", {"room": BOOKING["room"]}), ("guests", [{"guest": {"name": "Bo"}}], "guests[]")),
    Case("shape.wrong_nesting", "room", '{"host": "Ana", "building": "A", "floor_number": 2}', Booking),
    *values("shape.stringified_json", Booking, BOOKING, ("room", "{'building': 'A', 'floor_number': 2}"), ("guests", ['{"name": "Bo"}'], "guests[]"), ("guests", "[]")),
    Case("shape.key_mismatch", "name", '{"Name": "x", "credit": 2}'),
    Case("shape.key_mismatch", "credit", '{"name": "x", "credti": 2}'),
    Case("shape.key_mismatch", "credit", '{"name": "x", "points": 2}'),
    Case("shape.key_mismatch", "name", '{"名称": "x", "学分": 2}'),
    Case("shape.key_mismatch", "mood", '{"Stimmung": "calm", "stars": 2}', Review),
    *values("shape.key_mismatch", Booking, BOOKING, ("guests", [{"full_name": "Bo"}], "guests[].name"), ("room", {"building": "A", "floorNumber": 2}, "room.floor_number")),
    Case("shape.missing_field", "name", "{}"),
    Case("shape.missing_field", "credit", '{"name": "x", "remark": "No credit is given."}'),
    Case("shape.missing_field", "credit", '{"name": "x"}', Course, "json"),
    Case("shape.missing_field", "credit", "name: x", Course, "yaml"),
    Case("shape.missing_field", "children[].label", '{"label": "a", "children": [{"children": []}]}', Tree),
    *values("shape.missing_field", Home, HOME, ("pet", {"kind": "dog"}, "pet.weight"), ("others", [{"kind": "dog"}], "others[].weight"), ("pet", {"lives": 3}, "pet.kind")),
    *values("shape.extra_field", Booking, BOOKING, ("guests", [{"name": "Bo", "年龄": 3}], "guests[].年龄")),
    *values("shape.type_mismatch", Course, COURSE, ("name", 101), ("name", {"de": "Optik"}), ("credit", [2]), ("name", True)),
    *values("shape.type_mismatch", Booking, BOOKING, ("room", "A2"), ("guests", {"name": "Bo"}), ("guests", ["Bo"], "guests[]")),
    *values("shape.type_mismatch", Review, REVIEW, ("mood", ["calm"]), ("pros", "light, cheap")),
    *values("value.null_or_empty", Course, COURSE, ("name", None), ("credit", " "), ("credit", "未提及"), ("credit", "unknown"), ("credit", "-"), ("credit", "不明"), ("credit", "Not specified in the text")),
    *values("value.null_or_empty", Review, REVIEW, ("pros", []), ("mood", "N/A"), ("pros", "none"), ("verified", None), ("pros", [None], "pros[]")),
    *values("value.null_or_empty", Trip, TRIP, ("day", "null"), ("km", "")),
    *values("value.unit_in_number", Trip, TRIP, ("km", "12 km"), ("km", "约5公里"), ("price", "12,50 €"), ("price", "EUR 30"), ("price", "1.2万元"), ("km", "36.6°C"), ("costs", {"taxi": "30元"}, "costs.*"), ("km", "60 km/h"), ("km", "85 m²")),
    *values("value.unit_in_number", Home, HOME, ("rooms", "3間"), ("pet", {"kind": "dog", "weight": "9кг"}, "pet.weight")),
    *values("value.unit_in_number", Course, COURSE, ("credit", "3 ECTS"), parser="tools", tool_name="Course"),
    *values("value.unit_in_number", Course, COURSE, ("credit", "3학점"), parser="custom"),
    Case("value.unit_in_number", "credit", "name: x\ncredit: 3学分", Course, "yaml"),
    *values("value.number_format", Course, COURSE, ("credit", 2.5), ("credit", "３"), ("credit", "drei"), ("credit", "2 to 3"), ("credit", "1/2"), ("credit", "1.200,50"), ("credit", "about 3"), ("credit", "3+"), ("credit", "十二"), ("credit", "2~3")),
    *values("value.date_format", Trip, TRIP, ("day", "03/04/2025"), ("day", "明天"), ("day", "2025年3月4日"), ("leaves", "3 pm"), ("leaves", "25:00"), ("arrives", "next Friday at noon"), ("day", 20250304), ("day", "2025-03-04T10:00:00")),
    *whole("value.date_format", "It was on 4 July 1776.", parser="datetime", **PLAIN),
    *values("value.enum_miss", Review, REVIEW, ("mood", "Calm"), ("mood", "平静"), ("mood", 1), ("verified", "ja"), ("verified", 2), ("mood", "calm, angry")),
    *values("value.enum_miss", Home, HOME, ("pet", {"kind": "fish"}, "pet.kind")),
    *whole("value.enum_miss", "是的", "Yes and no.", "It depends on the weather.", parser="boolean", **PLAIN),
    *whole("value.enum_miss", "The customer sounds calm.", '"calm"', parser="enum", **PLAIN),
    *values("value.item_count", Trip, TRIP, ("point", [1.0]), ("point", [1, 2, 3])),
    *values("value.item_count", Booking, BOOKING, ("guests", [{"name": name} for name in "abcd"])),
    *values("value.constraint", Review, REVIEW, ("stars", 9), ("stars", "0"), ("code", "ab1")),
    *values("value.constraint", Term, TERM, ("code", "秋1"), ("end", 1, None)),
    *whole("ok", f"{GOOD}\nLet me know if you need more.", f"```\n{GOOD}\n```", f"<think>easy</think>\n```json\n{GOOD}\n```", f"  {GOOD}\n\n", '{"name": "", "credit": 0}', '{"name": "N/A", "credit": " 2"}'),
    *whole("ok", r'{"text": "Option A:\nnext\tthen\nu"}', r'{"text": "C:\\temp\\frac"}', '{"text": "```json\\n{\\"a\\": 1}\\n```"}', json.dumps({"text": "ha " * 30}), '{"text": "a\tb"}', schema=Note),
    *whole("ok", "[]", '[{"a": 1}, {"a": 2}]', parser="json", **PLAIN),
    *whole("ok", GOOD, parser="tools", tool_name="Course", finish_reason="tool_use"),
    *whole("ok", "name: 光学：上\ncredit: 2", parser="yaml"),
    *whole("ok", "```xml\n<a>甲，乙 &amp; 丙</a>\n```", parser="xml", **PLAIN),
    *whole("ok", "red, green", "苹果, 香蕉", parser="list", **PLAIN),
    *whole("ok", " calm\n", parser="enum", **PLAIN),
    *whole("ok", "No, I can't see any.", parser="boolean", **PLAIN),
    *whole("ok", "Thought: x\nAction: search\nAction Input: 甲：乙", parser="react", **PLAIN),
    *values("ok", Trip, TRIP, ("price", "12.50"), ("day", None), ("costs", {"a": "3"})),
]
# fmt: on
