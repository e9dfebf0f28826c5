#include "convert/sidecar_trial.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "families/chat_formats.hpp"
#include "io/paths.hpp"
#include "model/tower.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"
#include "text/end_token_files.hpp"
#include "text/published_sampling.hpp"

namespace waste::convert {
namespace {

class TrialDirectory {
 public:
  TrialDirectory() : path_(io::make_temporary_directory("waste-convert-")) {}
  TrialDirectory(const TrialDirectory&) = delete;
  TrialDirectory& operator=(const TrialDirectory&) = delete;
  ~TrialDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  void add(const std::string& name, const std::string& bytes) const {
    if (!(std::ofstream(path_ / name, std::ios::binary) << bytes << std::flush)) fail_with_errno("write", path_ / name);
  }

 private:
  std::filesystem::path path_;
};

/// A tiktoken vocabulary ends in reserved ids, for which a model need have no rows.
void require_embedded(const text::Vocabulary& vocabulary, std::size_t vocab, const std::filesystem::path& directory) {
  for (std::size_t id = vocabulary.size(); id > vocab; --id) {
    if (vocabulary.ranks() && vocabulary.bytes(static_cast<Token>(id - 1)).starts_with("<|reserved_token_")) continue;
    fail(ErrorCode::bad_file, "the tokenizer of {} has {} ids but the model's vocab_size is {}; it is another model's",
         directory.string(), id, vocab);
  }
}

std::optional<text::Vocabulary> try_vocabulary(const std::filesystem::path& directory, std::size_t vocab) {
  if (!text::has_vocabulary(directory)) return std::nullopt;
  try {
    text::Vocabulary vocabulary = text::Vocabulary::load(directory);
    require_embedded(vocabulary, vocab, directory);
    return vocabulary;
  } catch (const Error& error) {
    fail(error.code(), "{}; --no-tokenizer converts without it, for --ids alone", error.what());
  }
}

void try_end_tokens(const std::filesystem::path& directory, const Json& config, std::size_t vocab,
                    const text::Vocabulary* vocabulary) {
  const std::string config_file = (directory / "config.json").string();
  for (const auto& list : {text::listed_end_tokens(config, config_file),
                           text::listed_end_tokens(config.value("_outer", Json::object()), config_file),
                           text::read_end_tokens(directory, vocabulary)}) {
    for (const text::NamedEndToken& named : list) {
      if (named.id.value_or(vocab) < vocab) continue;
      fail(ErrorCode::bad_file, "{} names the end token {}, which is not among the model's {} tokens", named.file,
           checkpoint::printable(named.written), vocab);
    }
  }
}

/// Why the chat format that the files describe cannot be used. Empty if it can, or if they describe none.
std::string try_chat_format(const Sidecars& files, const std::filesystem::path& directory,
                            const text::Vocabulary& vocabulary, std::unique_ptr<const chat::Format>& format) {
  std::tm date{};
  date.tm_year = 125;
  date.tm_mday = 1;
  date.tm_wday = 3;
  try {
    format = chat::load_format(directory, vocabulary, date);
    return {};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    const bool described = std::ranges::any_of(files, [](const auto& file) {
      return file.first.starts_with("chat") ||
             (file.first == "tokenizer_config.json" && file.second.find("\"chat_template\"") != std::string::npos);
    });
    return described ? error.what() : "";
  }
}

void try_tower(const std::filesystem::path& directory, const container::Manifest& manifest,
               const model::ModelSpec& spec) {
  const std::vector<std::string> used = spec.tower->tensors(directory, manifest, spec.hidden, spec.vocab);
  for (const container::TrunkTensor& tensor : manifest.trunk) {
    if (!model::is_vision_tensor(tensor.name) || std::ranges::count(used, tensor.name) > 0) continue;
    fail(ErrorCode::bad_file, "{} holds {}, which its vision_config does not call for", directory.string(),
         checkpoint::printable(tensor.name));
  }
}

}  // namespace

TriedTokenizer try_sidecars(const Sidecars& files, const model::ModelSpec& spec, const container::Manifest& manifest,
                            const checkpoint::Source& source, const Notes& note) {
  const TrialDirectory trial;
  for (const auto& [name, bytes] : files) trial.add(name, bytes);
  const auto in_users_terms = [&](std::string line) {
    for (const auto& [made, origin] :
         {std::pair("vision.json", "config.json"), std::pair("specials.json", "tokenizer_config.json"),
          std::pair("tokenizer.model", "tiktoken.model")}) {
      const std::string path = (trial.path() / made).string();
      if (line.find(path) == std::string::npos || !source.find(origin)) continue;
      line = replace_all(line, path, source.name_of(origin));
    }
    line = replace_all(line, (trial.path() / "chat.json").string(), "the container's chat.json");
    return replace_all(line, trial.path().string(), source.name());
  };
  try {
    TriedTokenizer tried;
    tried.vocabulary = try_vocabulary(trial.path(), spec.vocab);
    const auto& vocabulary = tried.vocabulary;
    try_end_tokens(trial.path(), *manifest.config, spec.vocab, vocabulary ? &*vocabulary : nullptr);
    text::read_published_sampling(trial.path());
    if (files.contains("vision.json")) try_tower(trial.path(), manifest, spec);
    const std::string no_chat = vocabulary ? try_chat_format(files, trial.path(), *vocabulary, tried.format) : "";
    if (!no_chat.empty()) note("the container will continue text but not chat: " + in_users_terms(no_chat));
    return tried;
  } catch (const Error& error) {
    throw Error(error.code(), in_users_terms(error.what()));
  }
}

}  // namespace waste::convert
