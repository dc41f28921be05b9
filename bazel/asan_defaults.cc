// The prebuilt libraries put values in containers without telling
// AddressSanitizer: protobuf in a repeated field, and abseil in a slot of a
// hash table that was emptied. Using such a value would look like a bad access.

#ifdef __SANITIZE_ADDRESS__
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// It is weak so that a program may have its own.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char*
__asan_default_options() {
  return "detect_container_overflow=0:allow_user_poisoning=0";
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif
