#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/secret.h"

namespace tarn {

// Secrets, each in all the spellings that it may come back in.
class SecretSet {
 public:
  void add(std::string_view value, std::string_view label, Secrecy secrecy);
  // Without `with_short`, it passes over those that could match by chance.
  std::string redact(std::string text, Secrecy at_least, bool with_short) const;

  bool has_credential() const;

 private:
  struct Entry {
    std::string label;
    Secrecy secrecy;
  };
  // A secret that contains another must be replaced first.
  struct LongestFirst {
    bool operator()(const std::string& a, const std::string& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  std::map<std::string, Entry, LongestFirst> spellings_;
};

// While it lives, redact() on this thread also replaces these secrets. It serves those that belong to one
// piece of work, of which there may be too many to look for all in every page. A thread that works for
// another makes one from that one's current().
class SecretScope {
 public:
  explicit SecretScope(const SecretSet* secrets);
  SecretScope(const SecretScope&) = delete;
  ~SecretScope();

  static const SecretSet* current();

 private:
  const SecretSet* outer_;
};

}  // namespace tarn
