#ifndef WASTE_WASTE_H
#define WASTE_WASTE_H
/* The engine for C and for other languages. The C++ headers document the behaviour behind each call.
 *
 * - A function that can fail returns a status. If its last argument is not null, a failure is described there.
 * - A struct that starts with `size` may grow at its end, and a binding may declare just its first fields. Start it
 *   with its init function if it has one, since zero is then not every field's default; otherwise zero it and set
 *   `size` to its sizeof. A null options pointer means the defaults.
 * - Strings are UTF-8, and the library keeps no pointer to one after a call returns.
 * - An engine and a stop may be used from any thread; a session or a conversation from one at a time. */

/* NOLINTBEGIN(modernize-use-using): this is C. */

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#include "waste/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct waste_engine waste_engine;
typedef struct waste_session waste_session;
typedef struct waste_conversation waste_conversation;
typedef struct waste_stop waste_stop;

typedef enum waste_status {
  WASTE_OK = 0,
  WASTE_INVALID_ARGUMENT = 1,
  WASTE_BAD_FILE = 2,
  WASTE_IO = 3,
  WASTE_UNSUPPORTED = 4,
  WASTE_OUT_OF_MEMORY = 5,
  WASTE_CONTEXT_FULL = 6,
  WASTE_CANCELLED = 7,
  WASTE_BUSY = 8,
  WASTE_BUFFER_TOO_SMALL = 100, /* the size needed has been stored */
  WASTE_INTERNAL = 101
} waste_status;

typedef struct waste_error {
  char message[1024]; /* one line, terminated; see also waste_error_field() */
} waste_error;

enum { WASTE_ISA_AUTO, WASTE_ISA_PORTABLE, WASTE_ISA_AVX2, WASTE_ISA_AVX512, WASTE_ISA_NEON };
enum { WASTE_IO_AUTO, WASTE_IO_URING, WASTE_IO_THREADS };

/* The fields of EngineOptions and PipelineOptions, under the same names. */
typedef struct waste_engine_options {
  size_t size;
  uint64_t budget_bytes;
  uint64_t cache_bytes; /* UINT64_MAX: no cap */
  size_t context;       /* left at 4096, it is lowered to the trained length unless exact_context is set; 0: longest */
  size_t batch;
  size_t sessions;
  size_t image_patches;
  int32_t kv_f16;
  int32_t snapshots;
  int32_t verify;
  int32_t lock_trunk;
  const char* state_dir;
  uint64_t state_dir_bytes;
  const char* usage_file;
  const char* const* mirrors;
  size_t mirror_count;

  int32_t isa; /* WASTE_ISA_ */
  int32_t io;  /* WASTE_IO_ */
  int32_t direct_io;
  int32_t serial;
  size_t threads;
  const int32_t* cpus;
  size_t cpu_count;
  size_t io_depth;
  size_t io_threads;
  uint64_t io_limit_bytes_per_s;
  size_t fetch_queue;
  size_t ready_queue;
  size_t merge_queue;
  size_t prefetch_distance;
  size_t prefetch_width;
  const char* trace_file;

  void (*on_load)(void* user, uint64_t done_bytes, uint64_t total_bytes);
  void (*on_note)(void* user, const char* line);
  void* user; /* must outlive the engine and its sessions */

  int64_t exact_context;
  uint64_t host_bytes;
  size_t draft; /* SIZE_MAX, the default: as many as pay */
  int64_t warm_start;
} waste_engine_options;

/* The default of the sampling settings, which leaves one to the model's publisher. That of top_k is SIZE_MAX. */
#define WASTE_FROM_MODEL (-FLT_MAX)

typedef struct waste_logit_bias {
  int32_t token;
  float bias;
} waste_logit_bias;

typedef struct waste_generate_options {
  size_t size;
  size_t max_tokens; /* SIZE_MAX, the default: until the model or the context ends the reply */
  size_t top_k;
  float temperature;
  float top_p;
  int32_t ignore_end_token;
  int32_t has_seed;
  uint64_t seed;
  const char* const* stop_strings;
  size_t stop_string_count;
  const int32_t* stop_tokens;
  size_t stop_token_count;

  /* For waste_session_reply() and waste_session_complete(). */
  int64_t logprobs; /* non-zero: report each token's, with top_logprobs alternatives */
  size_t top_logprobs;
  void (*on_progress)(void* user, uint64_t done, uint64_t total); /* in positions of the prompt */
  void* progress_user;

  float min_p;
  float repetition_penalty; /* 0 is off, as 1 is */
  float presence_penalty;
  float frequency_penalty;
  size_t repetition_window;
  const waste_logit_bias* logit_bias;
  size_t logit_bias_count;
  int64_t limit_reasoning; /* non-zero: to max_reasoning_tokens */
  size_t max_reasoning_tokens;
  const char* schema; /* for waste_session_generate() and waste_session_complete() */
} waste_generate_options;

typedef struct waste_model_info {
  size_t size;
  char architecture[64];
  char quantization[128];
  uint64_t layers;
  uint64_t experts;
  uint64_t top_k;
  uint64_t hidden;
  uint64_t vocab;
  uint64_t params_total;
  uint64_t params_active;
  uint64_t expert_bytes;
  uint64_t trained_context; /* 0 if the model does not say */

  /* The publisher's sampling settings. */
  uint64_t sampling_top_k;
  float temperature;
  float top_p;
  float min_p;
  float repetition_penalty;
  float presence_penalty;
  float frequency_penalty;

  uint64_t record_bytes;
  int64_t has_vision;
} waste_model_info;

/* What a model's way of writing conversations can express. */
typedef struct waste_chat_format {
  size_t size;
  char name[64];
  char efforts[128]; /* least first, with a space between them */
  int64_t tools;
  int64_t images;
  int64_t thinking;
} waste_chat_format;

typedef struct waste_memory_plan {
  size_t size;
  uint64_t budget_bytes;
  uint64_t floor_bytes;
  uint64_t resident_floor_bytes;
  uint64_t recommended_bytes;
  uint64_t trunk_bytes;
  uint64_t streamed_trunk_bytes;
  uint64_t state_bytes;
  uint64_t scratch_bytes;
  uint64_t expert_cache_bytes;
  uint64_t min_expert_cache_bytes;
  uint64_t token_expert_bytes;
  uint64_t snapshot_bytes;
  uint64_t vision_bytes;
  uint64_t context_bytes;
  uint64_t context;
  uint64_t batch;
} waste_memory_plan;

typedef struct waste_stage_stats {
  char name[16];
  double busy_s;
  double blocked_s;
  uint64_t peak_queue;
} waste_stage_stats;

typedef struct waste_stats {
  size_t size;
  uint64_t prefill_tokens;
  uint64_t reused_tokens;
  uint64_t tokens;
  uint64_t decode_tokens;
  double prefill_s;
  double decode_s;
  uint64_t experts_hit;
  uint64_t experts_prefetched;
  uint64_t experts_missed;
  uint64_t prefetch_wasted;
  uint64_t bytes_read;
  double io_wait_s;
  uint64_t peak_rss_bytes;
  uint64_t drafted_tokens;
  uint64_t accepted_tokens;
  uint64_t decode_steps;
  uint64_t reads_retried;
  uint64_t budget_bytes;
  uint64_t cache_bytes;
  uint64_t rss_bytes;
  uint64_t threads;
  int64_t direct_io;
  char io_backend[32];
  char isa[32];
  size_t stage_count;
  waste_stage_stats stages[8];
} waste_stats;

/* A PNG, JPEG, WebP or GIF file's bytes. */
typedef struct waste_image {
  const void* bytes;
  size_t byte_count;
} waste_image;

typedef struct waste_message {
  const char* role; /* system, user or assistant */
  const char* text;
  const waste_image* images;
  size_t image_count;
} waste_message;

typedef enum waste_stop_reason {
  WASTE_STOP_END_TOKEN,
  WASTE_STOP_STRING,
  WASTE_STOP_MAX_TOKENS,
  WASTE_STOP_CONTEXT_FULL,
  WASTE_STOP_CANCELLED,
  WASTE_STOP_TOOL_CALLS
} waste_stop_reason;

/* In the next four structs, a null string is an empty one. conversation.hpp describes their fields. */

/* A message of a waste_conversation. */
typedef struct waste_turn {
  size_t size;
  const char* role; /* system, user, assistant or tool */
  const char* text;
  const waste_image* images;
  size_t image_count;
  const char* reasoning;
  const char* call_id;
  const char* name;
} waste_turn;

typedef struct waste_tool {
  size_t size;
  const char* name;
  const char* description;
  const char* parameters;
  const char* json;
  int64_t strict;
} waste_tool;

typedef struct waste_tool_call {
  size_t size;
  const char* id;
  const char* name;
  const char* arguments;
} waste_tool_call;

enum { WASTE_TOOL_CHOICE_AUTO, WASTE_TOOL_CHOICE_REQUIRED, WASTE_TOOL_CHOICE_NONE };
enum { WASTE_RESPONSE_TEXT, WASTE_RESPONSE_JSON_OBJECT, WASTE_RESPONSE_JSON_SCHEMA };

typedef struct waste_conversation_options {
  size_t size;
  int64_t thinking;
  const char* effort;
  int32_t tool_choice;     /* WASTE_TOOL_CHOICE_ */
  int32_t response_format; /* WASTE_RESPONSE_ */
  const char* required_tool;
  const char* schema;
  const char* reply_start; /* of the next reply only */
  const char* const* allowed_tools;
  size_t allowed_tool_count;
  int64_t single_call; /* non-zero: one call at most */
} waste_conversation_options;

typedef struct waste_logprob {
  int32_t token;
  double value;
} waste_logprob;

/* What one token added to a reply; any of it may be empty. It lasts until the callback returns. */
typedef struct waste_reply_event {
  size_t size;
  const char* reasoning; /* whole characters, terminated */
  size_t reasoning_bytes;
  const char* text; /* likewise */
  size_t text_bytes;
  const waste_tool_call* const* calls;
  size_t call_count;
  const waste_logprob* logprobs; /* the token's own, then its alternatives, best first */
  size_t logprob_count;
  size_t prompt_tokens;
  size_t reused_tokens;
  size_t reply_tokens;
  int32_t is_last;
  int32_t reason; /* a waste_stop_reason, in the last event */
} waste_reply_event;

/* Returning non-zero ends the reply. The last event still follows. */
typedef int (*waste_event_callback)(void* user, const waste_reply_event* event);

/* Receives each token with the whole characters that it made certain, which are not terminated and may be none.
 * Returning non-zero ends the reply. */
typedef int (*waste_piece_callback)(void* user, int32_t token, const char* text, size_t text_bytes);

WASTE_API const char* waste_version(void);

/* Of an error that a call has filled in: the part of the input at fault, such as "messages[1].role", or "". */
WASTE_API const char* waste_error_field(const waste_error* error);

/* Fill in the defaults and `size`, which is the struct's sizeof. */
WASTE_API void waste_engine_options_init(waste_engine_options* options, size_t size);
WASTE_API void waste_generate_options_init(waste_generate_options* options, size_t size);

/* A stop cancels the calls that it was passed to, and stays requested. Not for signal handlers. Wherever a stop is
 * taken it may be null. Creation gives null if memory is short. */
WASTE_API waste_stop* waste_stop_create(void);
WASTE_API void waste_stop_request(waste_stop* stop);
WASTE_API void waste_stop_destroy(waste_stop* stop);

/* These two load no weights. `model` is a container directory or a config.json. */
WASTE_API waste_status waste_describe(const char* model, waste_model_info* info, waste_error* error);
WASTE_API waste_status waste_plan(const char* model, const waste_engine_options* options, waste_memory_plan* plan,
                                  waste_error* error);

WASTE_API waste_status waste_engine_open(const char* model, const waste_engine_options* options, const waste_stop* stop,
                                         waste_engine** engine, waste_error* error);
/* Sessions that are still alive keep working. Null is accepted, as by the destroy functions. */
WASTE_API void waste_engine_close(waste_engine* engine);
WASTE_API waste_status waste_engine_stats(const waste_engine* engine, waste_stats* stats, waste_error* error);
/* Non-zero if waste_session_reply() and waste_session_prefill_chat() can be used. */
WASTE_API int waste_engine_has_chat_format(const waste_engine* engine);
/* Gives WASTE_UNSUPPORTED, with the reason, if there is none. */
WASTE_API waste_status waste_engine_chat_format(const waste_engine* engine, waste_chat_format* format,
                                                waste_error* error);
/* The plan that the engine allocated by. */
WASTE_API waste_status waste_engine_plan(const waste_engine* engine, waste_memory_plan* plan, waste_error* error);

/* Both store the size of the whole result, so a first call with no capacity learns it. With `markup`, spellings of
 * control tokens become those tokens. Decoded text is not terminated. */
WASTE_API waste_status waste_tokenize(const waste_engine* engine, const char* text, size_t text_bytes, int markup,
                                      int32_t* tokens, size_t capacity, size_t* count, waste_error* error);
WASTE_API waste_status waste_detokenize(const waste_engine* engine, const int32_t* tokens, size_t count, char* text,
                                        size_t capacity, size_t* text_bytes, waste_error* error);
/* Likewise, what the model expects before a text that is not a conversation: a beginning token, or nothing. */
WASTE_API waste_status waste_start_tokens(const waste_engine* engine, int32_t* tokens, size_t capacity, size_t* count,
                                          waste_error* error);

WASTE_API waste_status waste_session_create(const waste_engine* engine, waste_session** session, waste_error* error);
WASTE_API void waste_session_destroy(waste_session* session);

/* A conversation belongs to no engine, and copies what it is given. It is checked when it is answered. Creation gives
 * null if memory is short. */
WASTE_API waste_conversation* waste_conversation_create(void);
WASTE_API void waste_conversation_destroy(waste_conversation* conversation);
/* Replaces all the options, and keeps the messages and tools. */
WASTE_API waste_status waste_conversation_configure(waste_conversation* conversation,
                                                    const waste_conversation_options* options, waste_error* error);
WASTE_API waste_status waste_conversation_add_tool(waste_conversation* conversation, const waste_tool* tool,
                                                   waste_error* error);
WASTE_API waste_status waste_conversation_add_turn(waste_conversation* conversation, const waste_turn* turn,
                                                   waste_error* error);
/* These two add to the last message. A part is an image and then text, either of which may be null. */
WASTE_API waste_status waste_conversation_add_part(waste_conversation* conversation, const waste_image* image,
                                                   const char* text, waste_error* error);
WASTE_API waste_status waste_conversation_add_call(waste_conversation* conversation, const waste_tool_call* call,
                                                   waste_error* error);
/* In messages. */
WASTE_API size_t waste_conversation_length(const waste_conversation* conversation);
WASTE_API waste_status waste_conversation_erase(waste_conversation* conversation, size_t first, size_t count,
                                                waste_error* error);
/* Fills in a message's call and returns non-zero, if it has that many. The strings last until that message is changed
 * or erased. */
WASTE_API int waste_conversation_call(const waste_conversation* conversation, size_t message, size_t index,
                                      waste_tool_call* call);

/* Answers the conversation and, on WASTE_OK, adds the reply to it as its last message, however that ended. `on_event`
 * and `reason` may be null. */
WASTE_API waste_status waste_session_reply(waste_session* session, waste_conversation* conversation,
                                           const waste_generate_options* options, waste_event_callback on_event,
                                           void* user, const waste_stop* stop, waste_stop_reason* reason,
                                           waste_error* error);
/* The same for a prompt of tokens, which is continued with no chat format. All of the reply is text. */
WASTE_API waste_status waste_session_complete(waste_session* session, const int32_t* tokens, size_t count,
                                              const waste_generate_options* options, waste_event_callback on_event,
                                              void* user, const waste_stop* stop, waste_stop_reason* reason,
                                              waste_error* error);

/* Each makes its prompt the session's whole content, computing only what is new. After the chat form, generation also
 * stops at the end of the assistant's turn. */
WASTE_API waste_status waste_session_prefill(waste_session* session, const int32_t* tokens, size_t count,
                                             const waste_stop* stop, waste_error* error);
WASTE_API waste_status waste_session_prefill_chat(waste_session* session, const waste_message* messages, size_t count,
                                                  const waste_stop* stop, waste_error* error);

/* `on_piece` and `reason` may be null. A stop ends the reply with WASTE_OK and WASTE_STOP_CANCELLED. */
WASTE_API waste_status waste_session_generate(waste_session* session, const waste_generate_options* options,
                                              waste_piece_callback on_piece, void* user, const waste_stop* stop,
                                              waste_stop_reason* reason, waste_error* error);

/* The next token's logits, valid until the session is next used. */
WASTE_API waste_status waste_session_logits(waste_session* session, const float** logits, size_t* count,
                                            const waste_stop* stop, waste_error* error);

WASTE_API waste_status waste_session_save(const waste_session* session, const char* file, waste_error* error);
WASTE_API waste_status waste_session_load(waste_session* session, const char* file, waste_error* error);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using) */

#endif
