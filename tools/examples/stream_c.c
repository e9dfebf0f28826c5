/* Streams a model's answer to one message, through the C API.
 * usage: stream_c MODEL PROMPT */

#include <stdio.h>
#include <waste/waste.h>

static int print_piece(void* out, int32_t token, const char* text, size_t text_bytes) {
  (void)token;
  return fwrite(text, 1, text_bytes, out) != text_bytes || fflush(out) != 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: stream_c MODEL PROMPT\n", stderr);
    return 2;
  }
  const waste_message message = {.role = "user", .text = argv[2]};
  waste_generate_options options;
  waste_generate_options_init(&options, sizeof options);
  options.max_tokens = 32;

  waste_engine* engine = NULL;
  waste_session* session = NULL;
  waste_error error;
  const int failed = waste_engine_open(argv[1], NULL, NULL, &engine, &error) ||
                     waste_session_create(engine, &session, &error) ||
                     waste_session_prefill_chat(session, &message, 1, NULL, &error) ||
                     waste_session_generate(session, &options, print_piece, stdout, NULL, NULL, &error);
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    putchar('\n');
  }
  waste_session_destroy(session);
  waste_engine_close(engine);
  return failed;
}
