#include "families/deepseek/dsml_template.hpp"

namespace waste::chat {
namespace {

// What the models are told of tools is the text that they were trained on, so not a byte may change.

constexpr const char* dsml_v32_settings = R"dsml(
{%- set section, results_open_turns = 'function_calls', false %}
{%- macro declare() -%}
## Tools

You have access to a set of tools you can use to answer the user's question.
You can invoke functions by writing a "<｜DSML｜function_calls>" block like the following as part of your reply to the user:
<｜DSML｜function_calls>
<｜DSML｜invoke name="$FUNCTION_NAME">
<｜DSML｜parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜parameter>
...
</｜DSML｜invoke>
<｜DSML｜invoke name="$FUNCTION_NAME2">
...
</｜DSML｜invoke>
</｜DSML｜function_calls>

String and scalar parameters should be specified as is without any escaping or quotes, while lists and objects should use JSON format. The "string" attribute should be set to "true" for string type parameters and "false" for other types (numbers, booleans, arrays, objects).

If the thinking_mode is enabled, then after function results you should strongly consider outputting a thinking block. Here is an example:

<｜DSML｜function_calls>
...
</｜DSML｜function_calls>

<function_results>
...
</function_results>

<think>...thinking about results</think>

Here are the functions available in JSONSchema format:
<functions>
{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}</functions>
{% endmacro %}
{{- '<｜begin▁of▁sentence｜>' }})dsml";

constexpr const char* dsml_v4_settings = R"dsml(
{%- set section, results_open_turns = 'tool_calls', true %}
{%- macro declare() -%}
## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by writing a "<｜DSML｜tool_calls>" block like the following:

<｜DSML｜tool_calls>
<｜DSML｜invoke name="$TOOL_NAME">
<｜DSML｜parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜parameter>
...
</｜DSML｜invoke>
<｜DSML｜invoke name="$TOOL_NAME2">
...
</｜DSML｜invoke>
</｜DSML｜tool_calls>

String parameters should be specified as is and set `string="true"`. For all other types (numbers, booleans, arrays, objects), pass the value in JSON format and set `string="false"`.

If thinking_mode is enabled (triggered by <think>), you MUST output your complete reasoning inside <think>...</think> BEFORE any tool calls or final response.

Otherwise, output directly after </think> with tool calls or final response.

### Available Tool Schemas

{% for tool in tools %}{{ tool.function | tojson }}
{% endfor %}

You MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.
{% endmacro %}
{{- '<｜begin▁of▁sentence｜>' }})dsml";

constexpr const char* dsml_turns = R"dsml(
{%- set first = 1 if messages and messages[0].role == 'system' else 0 %}
{%- if first %}{{ messages[0].content }}{% endif %}
{%- if tools %}{{ '\n\n' + declare() }}{% endif %}
{%- set turns = messages[first:] %}
{%- set last = namespace(question=-1) %}
{%- for turn in turns %}{% if turn.role == 'user' %}{% set last.question = loop.index0 %}{% endif %}{% endfor %}

{%- macro open_reply(after, thinks) %}
  {{- '\n\n' if after == 'tool' and not results_open_turns else '<｜Assistant｜>' }}
  {{- '<think>' if thinks else '</think>' }}
{%- endmacro %}
{%- macro call_of(function) %}
  {{- '<｜DSML｜invoke name="' + function.name + '">\n' }}
  {%- for key, value in (function.arguments if function.arguments is mapping else {'arguments': function.arguments}).items() %}
    {{- '' if loop.first else '\n' }}
    {{- '<｜DSML｜parameter name="' + key + '" string="' }}
    {{- 'true">' + value if value is string else 'false">' + value | tojson }}
    {{- '</｜DSML｜parameter>' }}
  {%- endfor %}
  {{- '\n</｜DSML｜invoke>\n' }}
{%- endmacro %}

{%- for turn in turns %}
  {%- set after = '' if loop.first else loop.previtem.role %}
  {%- if turn.role == 'assistant' %}
    {%- set thinks = thinking and (loop.index0 > last.question or (results_open_turns and tools)) %}
    {{- open_reply(after, thinks) }}
    {%- if thinks %}{{ turn.reasoning_content | default('') + '</think>' }}{% endif %}
    {{- turn.content }}
    {%- if turn.tool_calls %}
      {{- '\n\n<｜DSML｜' + section + '>\n' }}
      {%- for each in turn.tool_calls %}{{ call_of(each.function) }}{% endfor %}
      {{- '</｜DSML｜' + section + '>' }}
    {%- endif %}
    {{- '<｜end▁of▁sentence｜>' }}
  {%- elif turn.role == 'system' %}
    {{- raise_exception('a system message can only come first') }}
  {%- elif results_open_turns %}
    {{- '\n\n' if after in ('user', 'tool') else '<｜User｜>' }}
    {{- '<tool_result>' + turn.content + '</tool_result>' if turn.role == 'tool' else turn.content }}
  {%- elif turn.role == 'tool' %}
    {{- '' if after == 'tool' else '\n\n<function_results>' }}
    {{- '\n<result>' + turn.content + '</result>' }}
    {{- '\n</function_results>' if loop.last or loop.nextitem.role != 'tool' else '' }}
  {%- else %}
    {{- '<｜User｜>' + turn.content }}
  {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}{{ open_reply(turns[-1].role if turns else '', thinking) }}{% endif %})dsml";

}  // namespace

std::string dsml_template(const text::Vocabulary& vocabulary) {
  if (!vocabulary.control_token("｜DSML｜")) return {};
  const bool is_v4 = vocabulary.control_token("<｜latest_reminder｜>").has_value();
  return std::string(is_v4 ? dsml_v4_settings : dsml_v32_settings) + dsml_turns;
}

}  // namespace waste::chat
