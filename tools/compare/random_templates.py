"""Seeded conversations, Jinja expressions and Jinja templates, for templates.py."""

import json
import random
import re
from typing import Any

# Only clients write the first, and only templates the second.
CLIENT_LETTERS = "жЖ"
TEMPLATE_LETTERS = "фФ"

PHRASES = [
    *["Hello ж", "Ж", " ", "\n", "\n\n", "\t", "\r\n", "\u3000", "\xa0", "\x1f", "é", "好", "🦉", "ß", "İ", "ΑΣ"],
    *["'", '"', "\\", "&<b>", "\x00", "\u200d", "{{ x }}", "%s", "<think>", "</think>", "<|im_end|>", "/nothink"],
    *["<tool_response>", "</tool_response>", "<|channel>", "<channel|>"],
]
NUMBERS = [0, 1, -7, 2**63, 0.5, 1.0, -0.0, 1e16, 1e-5, 123456.789e3, 1 / 3]


def words(choose: random.Random) -> str:
    return "".join(choose.choices(PHRASES, k=choose.randrange(6)))


def json_value(choose: random.Random, depth: int = 2) -> Any:
    kind = choose.randrange(6 if depth else 4)
    if kind == 4:
        return [json_value(choose, depth - 1) for _ in range(choose.randrange(3))]
    if kind == 5:
        return json_object(choose, depth - 1)
    return words(choose) if kind < 2 else choose.choice([*NUMBERS, True, False, None])


def keys(choose: random.Random) -> list[str]:
    return choose.sample(["city", "Zone", "ж", "type", "items", "a b", "name", "_id"], choose.randrange(4))


def json_object(choose: random.Random, depth: int = 2) -> dict[str, Any]:
    return {key: json_value(choose, depth) for key in keys(choose)}


def schema(choose: random.Random, depth: int = 2, kind: str = "") -> dict[str, Any]:
    kind = kind or choose.choice(["string", "integer", "number", "boolean", *(["array", "object"] if depth else [])])
    made: dict[str, Any] = {"type": kind}
    if kind == "object":
        made["properties"] = {key: schema(choose, max(depth - 1, 0)) for key in keys(choose)}
        made["required"] = list(made["properties"])[: choose.randrange(3)]
    if kind == "array" and choose.random() < 0.8:
        made["items"] = schema(choose, depth - 1)
    extras = {"description": words(choose), "enum": ["a", "ж"], "default": json_value(choose, 1), "nullable": True}
    made |= {key: value for key, value in extras.items() if choose.random() < 0.25}
    if depth == 1 and choose.random() < 0.15:
        made |= choose.choice([{"type": [kind, "null"]}, {"oneOf": [schema(choose, 0), schema(choose, 0)]}])
    return made


def conversation(choose: random.Random) -> dict[str, Any]:
    """Mostly well formed, with tools, reasoning and a history of calls."""
    in_parts, as_text = choose.random() < 0.15, choose.random() < 0.3

    def message(role: str, **more: Any) -> dict[str, Any]:
        parts = [{"type": "text", "text": words(choose)} for _ in range(choose.randrange(3))]
        return {"role": role, "content": parts if in_parts and choose.random() < 0.5 else words(choose), **more}

    def reply(**more: Any) -> dict[str, Any]:
        thought = dict.fromkeys(["reasoning_content", "thinking"], words(choose)) if choose.random() < 0.4 else {}
        return message("assistant", **thought, **more)

    def call(number: int) -> dict[str, Any]:
        arguments = json.dumps(json_object(choose), ensure_ascii=False) if as_text else json_object(choose)
        return {"id": f"call{number}", "type": "function", "function": {"name": f"ж{number}", "arguments": arguments}}

    messages = [message(choose.choice(["system"] * 5 + ["developer"]))] if choose.random() < 0.5 else []
    for _ in range(choose.randint(1, 3)):
        messages.append(message("user"))
        while choose.random() < 0.35:
            calls = [call(number) for number in range(choose.randint(1, 2))]
            messages.append(reply(tool_calls=calls) | choose.choice([{}, {"content": ""}, {"content": ""}]))
            if choose.random() < 0.15:
                del messages[-1]["content"]
            messages += [message("tool", tool_call_id=one["id"], name=one["function"]["name"]) for one in calls]
        messages.append(reply())
    functions = [
        {"name": f"ж{number}", "description": words(choose), "parameters": schema(choose, kind="object")}
        for number in range(choose.randrange(3))
    ]
    settings = {"enable_thinking": choose.random() < 0.5, "thinking": choose.random() < 0.5, "preserve_thinking": True}
    return {
        "messages": messages[:-1] if choose.random() < 0.8 else messages,
        "tools": [{"type": "function", "function": function} for function in functions] or None,
        "documents": None,
        "add_generation_prompt": choose.random() < 0.8,
        "bos_token": "<s>",
        "eos_token": "</s>",
        **{key: value for key, value in settings.items() if choose.random() < 0.4},
    }


VARIABLES = {
    "s": " Жß a,b\tİ'ΑΣ ж\n\nx-y<z>\u3000",
    "t": "ж",
    "digits": " 1_2.50 ",
    "n": 3,
    "x": -2.5,
    "numbers": [3, 1, 2.5, 1, True],
    "strings": ["b", "Ж", "a", "ж", "", "A\x7f\"'"],
    "d": {"b": 1, "A": [1e-7, None], "ж": {"items": "Ж"}, "c": {}},
    "people": [{"name": "ж", "age": 3}, {"name": "Al", "age": 1, "tags": ["x"]}, {"name": "bo", "age": 3}],
    "nothing": None,
}

# A capital letter in a form stands for an expression: a String, Integer, Real, List, Dict, Boolean, or Any.
LEAVES = {
    "S": r"s ¦ t ¦ digits ¦ 'ф' ¦ '' ¦ ' ' ¦ 'a' ¦ ',' ¦ 'Фa <b>\n' ¦ '\x41\u00e9\101\q' ¦ '12' ¦ 'a,,b a'",
    "I": "n ¦ 0 ¦ 1 ¦ 2 ¦ -1 ¦ -3 ¦ 7 ¦ 1_0 ¦ 0x1f",
    "R": "x ¦ 0.5 ¦ 1e16 ¦ 2.675 ¦ 1e-5 ¦ 3.0 ¦ n",
    "L": "numbers ¦ strings ¦ people ¦ [] ¦ ['ф', t] ¦ (1, 2) ¦ (t,) ¦ range(4)",
    "D": "d ¦ {} ¦ people[1] ¦ {'ф': t, 'a': 2}",
    "B": "true ¦ false ¦ nothing ¦ absent",
}
FORMS = {
    "S": """S + S ¦ A ~ A ¦ S * I ¦ S[I] ¦ S[I:] ¦ S[:I] ¦ S[I:I:I] ¦ S[::-1] ¦ S.strip() ¦ S.lstrip(S) ¦ S.rstrip(S)
        ¦ S.upper() ¦ S.lower() ¦ S.title() ¦ S.capitalize() ¦ S.replace(S, S) ¦ S.replace(S, S, I) ¦ S.join(strings)
        ¦ S.removeprefix(S) ¦ S.removesuffix(S) ¦ A|string ¦ A|trim ¦ S|trim(S) ¦ A|upper ¦ A|lower ¦ A|title
        ¦ A|capitalize ¦ A|replace(A, A) ¦ L|join(S) ¦ people|join(S, 'name') ¦ A|tojson ¦ A|tojson(indent=I)
        ¦ A|tojson(ensure_ascii=true, sort_keys=true) ¦ A|tojson(separators=(',', ':')) ¦ A|safe ¦ A|e ¦ S|indent
        ¦ S|indent(I, B, B) ¦ S|reverse ¦ S|first ¦ S|last ¦ '%s ф %r' % (A, A) ¦ '%5s|%-4d|%+.2f%%' % (S, R, R)
        ¦ '%05d %x %.3e %g %.2s'|format(I, I, R, R, S) ¦ '%(b)s' % D ¦ 'ф{}{{{!r}}}'.format(A, A)
        ¦ '{1:>5}{0:03d}{k:*^9.2f}'.format(I, S, k=R) ¦ strftime_now('%-d %b %Y, %A %H:%M%z')""",
    "I": """I + I ¦ I - I ¦ I * I ¦ I // I ¦ I % I ¦ n ** I ¦ -I ¦ A|length ¦ A|int ¦ S|int(I) ¦ I|abs ¦ S.find(S)
        ¦ S.rfind(S, I) ¦ S.count(S) ¦ S.count(S, I, I) ¦ S.index(S) ¦ L.count(A) ¦ L.index(A) ¦ B + I""",
    "R": """R + I ¦ R * R ¦ I / I ¦ R / R ¦ R // R ¦ R % R ¦ x ** I ¦ +R ¦ A|float ¦ R|round ¦ R|round(2) ¦ R|abs
        ¦ R|round(1, 'ceil') ¦ L|sum ¦ people|sum('age', R) ¦ R - R * R""",
    "L": """[A, A] ¦ (A, A) ¦ L + L ¦ L * I ¦ L[I:] ¦ L[I:I] ¦ L[::I] ¦ S.split() ¦ S.split(S) ¦ S.split(S, I)
        ¦ S.rsplit(S, I) ¦ S.rsplit(none, I) ¦ S.split(maxsplit=I) ¦ S.splitlines() ¦ S.partition(S) ¦ S.rpartition(S)
        ¦ A|list ¦ D.items() ¦ D.keys() ¦ D.values() ¦ D|items|list ¦ D|dictsort ¦ D|dictsort(B, reverse=true)
        ¦ L|sort ¦ L|sort(true, B) ¦ people|sort(attribute='age,name') ¦ L|unique|list ¦ L|reverse|list
        ¦ L|map('upper')|list ¦ L|map('default', A, true)|list ¦ L|map(attribute='tags.0', default=A)|list
        ¦ L|select|list ¦ L|reject('string')|list ¦ L|select('>', I)|list ¦ L|selectattr('age', 'equalto', I)|list
        ¦ L|rejectattr('tags', 'defined')|list ¦ range(I) ¦ range(I, I, I)""",
    "D": "{S: A, S: A} ¦ {A: A} ¦ dict(a=A) ¦ dict(D, ф=A) ¦ dict(D.items()) ¦ dict(**D) ¦ D.copy()",
    "B": """A == A ¦ A != A ¦ I < I <= I ¦ S >= S ¦ L < L ¦ R > I ¦ A in L ¦ S in S ¦ A not in D ¦ not A ¦ A is defined
        ¦ A is none ¦ A is string ¦ A is mapping ¦ A is iterable ¦ A is not sequence ¦ A is number ¦ A is integer
        ¦ A is float ¦ A is boolean ¦ A is true ¦ A is callable ¦ I is odd ¦ I is divisibleby I ¦ A is in L ¦ A is lower
        ¦ A is sameas false ¦ S.startswith(S) ¦ S.endswith((S, S)) ¦ S.startswith(S, I) ¦ S.isdigit() ¦ S.isalpha()
        ¦ S.isspace() ¦ S.isupper() ¦ not ()|select ¦ A.items is defined ¦ A['title'] is defined ¦ A.pop is defined""",
    "A": """A or A ¦ A and A ¦ A if B else A ¦ A if B ¦ A|default(A) ¦ A|d(A, true) ¦ L[I] ¦ L.0 ¦ D[S] ¦ D.b
        ¦ D.get(S) ¦ D.get(S, A) ¦ L|first ¦ L|last ¦ L|max ¦ L|min ¦ namespace(a=A).a ¦ A|attr('b')""",
}
# V is a variable, E an expression, and T more statements.
STATEMENTS = """{{ E }} ¦ {{ V }}, ¦ {{ V }}; ¦ ф ¦ {% set V = E %} ¦ {% set V = E %} ¦ {% set V, V = E, E %}
    ¦ {% set ns.a = ns.a ~ E %} ¦ {{ ns.a }} ¦ {% if E %}T{% endif %} ¦ {% if E %}T{% elif E %}T{% else %}T{% endif %}
    ¦ {% for V in numbers %}T{% endfor %} ¦ {% for V in strings if E %}T{{ loop.revindex }}{% else %}T{% endfor %}
    ¦ {% for V, V in d.items() %}{{ loop.previtem }}T{{ loop.last }}{{ loop.cycle(1, 2) }}{% endfor %}
    ¦ {% for V in 'aab' if ns.a|length < 3 %}T{{ loop.changed(V) }}{% set ns.a = ns.a ~ 1 %}{% endfor %}
    ¦ {% for V in range(3) %}T{% if E %}{% break %}{% endif %}T{% else %}T{% endfor %}
    ¦ {% for V in range(2) %}{% if E %}{% continue %}{% endif %}T{{ loop.nextitem }}{% endfor %}
    ¦ {% for i in [[1, [2]], 3] recursive %}{{ loop(i) if i is iterable else loop.depth }}T{% endfor %}
    ¦ {% set V %}T{% endset %} ¦ {% set V | upper %}T{% endset %} ¦ {% filter trim | lower %}T{% endfilter %}
    ¦ {% with V = E %}T{% endwith %} ¦ {% generation %}T{% endgeneration %} ¦ {{ outer(E) }} ¦ {{ outer(b=E) }}
    ¦ {% macro m(a, b=E) %}T{{ varargs }}{{ kwargs }}{% endmacro %}T{{ m(E) }}{{ m(1, 2, 3, z=E) }}
    ¦ {% macro w() %}[{{ caller(E) }}]{% endmacro %}{% call(V) w() %}T{% endcall %}"""


def choices(listed: str) -> list[str]:
    return [choice.strip() for choice in listed.split("¦")]


class RandomTemplates:
    def __init__(self, choose: random.Random) -> None:
        self.choose = choose

    def expression(self, kind: str, depth: int) -> str:
        if self.choose.random() < 0.04:
            kind = "A"
        if kind == "A" and (depth == 0 or self.choose.random() < 0.8):
            kind = self.choose.choice("SSSIRLLDB")
        if depth == 0:
            leaf = self.choose.choice(choices(LEAVES[kind]))
            return f"({leaf})" if leaf[0] in "-0123456789" else leaf

        def operand(match: re.Match[str]) -> str:
            return self.expression(match[0], self.choose.randrange(depth))

        # Jinja's optimiser turns a faulty slice of constants into Undefined, where any other is an error.
        form = re.sub(r"^(.)(\[.*:)", r"(\1 if n else n)\2", self.choose.choice(choices(FORMS[kind])))
        made = re.sub(r"(?<![%\w])[SIRLDBA]\b", operand, form)
        return made if self.choose.random() < 0.1 else f"({made})"

    def printed(self) -> str:
        return "{{ " + self.expression("A", 3) + " }}"

    def statements(self, depth: int) -> str:
        def fill(match: re.Match[str]) -> str:
            if match[0] == "T":
                return self.statements(depth - 1) if depth else "."
            if match[0] == "V" or self.choose.random() < 0.5:
                return self.choose.choice(["a", "b", "t", "v"])
            return self.expression("A", 0)

        forms = self.choose.choices(choices(STATEMENTS), k=self.choose.randint(1, 3))
        return re.sub(r"\b[VET]\b", fill, " ".join(forms))

    def template(self) -> str:
        start = "{% set ns = namespace(a='') %}{% macro outer(a=1, b=a) %}({{ a }}{{ b }}{{ v }}{% endmacro %}"
        return start + self.statements(2) + self.statements(1)

    def spacing(self) -> str:
        """Tags of every kind, with every sign, among white space."""

        def fill(match: re.Match[str]) -> str:
            if match[0] == "?":
                return self.choose.choice(["", "", "-", "+"])
            blanks = [" ", " ", "\t", "\n", "\n", "\r\n", "\r", "\u3000", "\x0c", "ф", "}", "%}"]
            return "".join(self.choose.choices(blanks, k=self.choose.randrange(4)))

        tags = (
            "{%? if n ?%}_{%? endif ?%} ¦ {{? t }} ¦ {{? {1: {2: '}}'}} -}} ¦ {#?_?#} ¦ {%? raw -%}_{{_{%? endraw ?%}"
        )
        tags += " ¦ {%? raw %}_{%? endraw ?%} ¦ {%?\nset a = 'x\ny' ?%}_{{ a }}"
        return re.sub(r"[?_]", fill, "_" + "_".join(self.choose.choices(choices(tags), k=3)) + "_")
