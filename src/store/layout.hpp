#pragma once
// What the store makes in its folder, and how that is told from what the user put there.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace waste::store {

/// A pull works in FOLDER.partial/container, and renames that to FOLDER once it is whole.
inline constexpr std::string_view partial_suffix = ".partial";
inline constexpr std::string_view staged_folder = "container";
inline constexpr std::string_view download_journal_file = "download.json";
/// In each container that a pull made.
inline constexpr std::string_view receipt_file = "pulled.json";

struct Receipt {
  std::string source;
  std::string commit;
  std::string widths;                     ///< as Widths::label()
  std::optional<std::uint32_t> chat_crc;  ///< of the chat.json that came with it
};

/// Nothing if there is none, or none that this release can read.
std::optional<Receipt> read_receipt(const std::filesystem::path& container);
/// Fills in chat_crc.
void write_receipt(const std::filesystem::path& container, Receipt receipt);

bool has_manifest(const std::filesystem::path& directory);
std::filesystem::path partial_of(const std::filesystem::path& container);

/// Whether a pull, or the quickstart of an earlier release, made this directory of the store.
bool is_stores_own(const Store& store, const std::filesystem::path& container);

/// Deletes the files that a pull or the engine makes in a directory, and then the directory if that empties it. No link
/// is followed. Returns whether it is gone.
bool remove_own_files(const std::filesystem::path& container);

}  // namespace waste::store
