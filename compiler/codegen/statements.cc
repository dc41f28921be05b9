#include "sluice/compiler/codegen/statements.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sluice::compiler {

Expression Statements::Add(Statement statement) {
  if (const Expression& test = sides_.back().test; !test.uses.empty()) {
    statement.guard = test.uses[0];
    statement.expression.DependOn(test);
  }
  const auto follow = [&](const Statement& earlier) {
    statement.pass = std::max(statement.pass, earlier.pass);
    statement.chain_work =
        std::max(statement.chain_work, earlier.chain_work + statement.work);
  };
  for (const int used : statement.expression.uses) follow(list_[used]);
  if (statement.stored != kNoStatement) follow(list_[statement.stored]);
  const int id = static_cast<int>(list_.size());
  list_.push_back(std::move(statement));
  return {absl::StrCat("v", id), list_.back().expression.loops, {id}};
}

Expression Statements::Define(const Statement& statement) {
  return Once(absl::StrCat(statement.type, " ", statement.expression.text),
              [&] { return Add(statement); });
}

Expression Statements::Define(std::string_view type, const Expression& value) {
  return Define({.type = std::string(type), .expression = value});
}

Expression Statements::Once(const std::string& key, Maker make) {
  for (const Side& side : sides_) {
    const auto found = side.known.find(key);
    if (found != side.known.end()) return found->second;
  }
  const Expression value = make();
  return sides_.back().known[key] = value;
}

Expression Statements::Under(Statement test, Maker make) {
  test.kind = Statement::Kind::kTest;
  test.type = "bool";
  Expression variable = Define(test);
  sides_.push_back({std::move(variable)});
  Expression value = make();
  sides_.pop_back();
  return value;
}

Expression Statements::Choose(Statement choice, Statement test, Maker if_true,
                              Maker if_false) {
  if (test.expression.text.empty()) return if_true();
  Expression passed;
  const Expression first = Under(test, [&] {
    passed = sides_.back().test;
    return if_true();
  });
  test.expression.text = absl::StrCat("!(", test.expression.text, ")");
  const Expression second = Under(std::move(test), if_false);
  choice.expression = passed;
  absl::StrAppend(&choice.expression.text, " ? ", first.text, " : ",
                  second.text);
  choice.expression.DependOn(first);
  choice.expression.DependOn(second);
  return Define(choice);
}

}  // namespace sluice::compiler
