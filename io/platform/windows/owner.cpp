#ifdef _WIN32

#include "io/platform/windows/owner.hpp"

#include <aclapi.h>

#include <array>

namespace waste::io::windows {
namespace {

/// One of the identities in this process's token. Each kind of answer starts with a pointer to it.
class TokenIdentity {
 public:
  explicit TokenIdentity(TOKEN_INFORMATION_CLASS kind) {
    HANDLE opened = nullptr;
    if (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened) == FALSE) return;
    const Handle token(opened);
    DWORD bytes = 0;
    GetTokenInformation(token.get(), kind, &answer_, sizeof answer_, &bytes);
  }
  TokenIdentity(const TokenIdentity&) = delete;
  TokenIdentity& operator=(const TokenIdentity&) = delete;

  /// Null if unknown.
  PSID get() const { return answer_[0]; }
  bool is(PSID other) const { return get() != nullptr && EqualSid(get(), other) != FALSE; }

 private:
  std::array<PSID, (sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE) / sizeof(PSID) + 1> answer_{};
};

}  // namespace

Handle create_private_file(const std::filesystem::path& path) {
  const TokenIdentity user(TokenUser);
  std::array<DWORD, (sizeof(ACL) + sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE) / sizeof(DWORD)> storage{};
  auto* const list = reinterpret_cast<ACL*>(storage.data());
  SECURITY_DESCRIPTOR security{};
  const bool is_described = user.get() != nullptr && InitializeAcl(list, sizeof storage, ACL_REVISION) != FALSE &&
                            AddAccessAllowedAce(list, ACL_REVISION, FILE_ALL_ACCESS, user.get()) != FALSE &&
                            InitializeSecurityDescriptor(&security, SECURITY_DESCRIPTOR_REVISION) != FALSE &&
                            SetSecurityDescriptorDacl(&security, TRUE, list, FALSE) != FALSE &&
                            SetSecurityDescriptorControl(&security, SE_DACL_PROTECTED, SE_DACL_PROTECTED) != FALSE;
  if (!is_described) return nullptr;
  SECURITY_ATTRIBUTES attributes{sizeof attributes, &security, FALSE};
  return own(CreateFileW(path.c_str(), GENERIC_WRITE, share_all, &attributes, CREATE_NEW, 0, nullptr));
}

bool is_owned_by_user(const std::filesystem::path& path) {
  PSID owner = nullptr;
  PSECURITY_DESCRIPTOR security = nullptr;
  if (GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner, nullptr, nullptr, nullptr,
                            &security) != ERROR_SUCCESS) {
    return false;
  }
  // What an elevated process makes belongs to its token's owner, the administrators.
  const bool is_owned = owner == nullptr || IsWellKnownSid(owner, WinWorldSid) != FALSE ||
                        TokenIdentity(TokenUser).is(owner) || TokenIdentity(TokenOwner).is(owner);
  LocalFree(security);
  return is_owned;
}

}  // namespace waste::io::windows

#endif
