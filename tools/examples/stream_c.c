/* Streams a model's answer to one message, through the C API.
 * usage: stream_c MODEL PROMPT */

#include <stdio.h>
#include <waste/waste.h>

static int print_text(void* out, const waste_reply_event* event) {
  return fwrite(event->text, 1, event->text_bytes, out) != event->text_bytes || fflush(out) != 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: stream_c MODEL PROMPT\n", stderr);
    return 2;
  }
  const waste_turn message = {.size = sizeof message, .role = "user", .text = argv[2]};
  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.max_tokens = 32;

  waste_engine* engine = NULL;
  waste_session* session = NULL;
  waste_conversation* conversation = waste_conversation_create();
  waste_error error;
  const int failed = waste_engine_open(argv[1], NULL, NULL, &engine, &error) ||
                     waste_session_create(engine, &session, &error) ||
                     waste_conversation_add_turn(conversation, &message, &error) ||
                     waste_session_reply(session, conversation, &options, print_text, stdout, NULL, NULL, &error);
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    putchar('\n');
  }
  waste_conversation_destroy(conversation);
  waste_session_destroy(session);
  waste_engine_close(engine);
  return failed;
}
