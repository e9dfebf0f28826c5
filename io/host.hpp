#pragma once
// Small things that each system spells in its own way.

#include <ctime>
#include <filesystem>
#include <string>

namespace waste::io {

/// As "x86_64".
std::string machine_name();

/// The environment variable that names the user's home directory.
const char* home_variable();

/// Empty if it is not set. On Windows, getenv() would spoil other scripts in a program that embeds the library.
std::filesystem::path path_in_variable(const char* name);

std::tm local_time(std::time_t time);

/// Whether `text` is an IPv4 address of this machine's own, as "127.0.0.1".
bool is_loopback_address(const std::string& text);

/// Whether a server should set SO_REUSEADDR, to start again at once. On Windows it need not, and would share its port.
bool servers_reuse_addresses();

/// For a message about EMFILE: the limit and how to raise it, or nothing.
std::string open_file_advice();

}  // namespace waste::io
