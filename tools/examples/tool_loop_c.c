/* Answers a question with the help of a tool, through the C API.
 * usage: tool_loop_c MODEL PROMPT */

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <waste/waste.h>

static int show(void* user, const waste_reply_event* event) {
  (void)user;
  fwrite(event->reasoning, 1, event->reasoning_bytes, stderr);
  fwrite(event->text, 1, event->text_bytes, stdout);
  for (size_t i = 0; i < event->call_count; ++i) {
    fprintf(stderr, "[%s %s]\n", event->calls[i]->name, event->calls[i]->arguments);
  }
  return fflush(stdout) != 0;
}

/* Adds a result for each call of the conversation's last message. */
static waste_status run_tools(waste_conversation* conversation, waste_error* error) {
  const size_t reply = waste_conversation_length(conversation) - 1;
  waste_tool_call call = {.size = sizeof call};
  waste_status status = WASTE_OK;
  for (size_t i = 0; status == WASTE_OK && waste_conversation_call(conversation, reply, i, &call); ++i) {
    char text[32] = "There is no such tool.";
    if (strcmp(call.name, "unix_time") == 0) snprintf(text, sizeof text, "%lld", (long long)time(NULL));
    const waste_turn result = {.size = sizeof result, .role = "tool", .text = text, .call_id = call.id};
    status = waste_conversation_add_turn(conversation, &result, error);
  }
  return status;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: tool_loop_c MODEL PROMPT\n", stderr);
    return 2;
  }
  const waste_turn question = {.size = sizeof question, .role = "user", .text = argv[2]};
  const waste_tool tool = {.size = sizeof tool, .name = "unix_time", .description = "The seconds since 1970"};
  const waste_conversation_options thinking = {.size = sizeof thinking, .thinking = 1};
  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.max_tokens = 256;

  waste_engine* engine = NULL;
  waste_session* session = NULL;
  waste_conversation* conversation = waste_conversation_create();
  waste_error error;
  int failed = waste_engine_open(argv[1], NULL, NULL, &engine, &error) ||
               waste_session_create(engine, &session, &error) ||
               waste_conversation_configure(conversation, &thinking, &error) ||
               waste_conversation_add_tool(conversation, &tool, &error) ||
               waste_conversation_add_turn(conversation, &question, &error);
  waste_stop_reason reason = WASTE_STOP_TOOL_CALLS;
  for (int round = 0; round < 4 && !failed && reason == WASTE_STOP_TOOL_CALLS; ++round) {
    failed = waste_session_reply(session, conversation, &options, show, NULL, NULL, &reason, &error) ||
             (reason == WASTE_STOP_TOOL_CALLS && run_tools(conversation, &error));
  }
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    if (reason == WASTE_STOP_MAX_TOKENS) fputs("[cut short]\n", stderr);
    putchar('\n');
  }
  waste_conversation_destroy(conversation);
  waste_session_destroy(session);
  waste_engine_close(engine);
  return failed;
}
