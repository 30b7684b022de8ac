#include "group_rendering.h"

#include <algorithm>

namespace hubtether::engine {
namespace {

constexpr std::size_t largest_quick_source = std::size_t{32} << 10;  // bytes of JSON

// Passes a side thread's questions to the loop. Those that come up for every manifest are asked once.
class InputsFromAside final : public rules::Inputs {
 public:
  InputsFromAside(rules::Inputs& on_loop, runtime::SideThread& thread) : on_loop_(on_loop), thread_(thread) {}

  const rules::Collection& select(const rules::WatchSpec& spec, const rules::Selection& selection) override {
    return *ask([&] { return &on_loop_.select(spec, selection); });
  }
  void for_each_group(const rules::WatchSpec& sources, Choose choose, RenderGroup render) override {
    thread_.ask_loop([&] { on_loop_.for_each_group(sources, std::move(choose), std::move(render)); });
  }
  Json record(const std::vector<std::string>& fields) override {
    return ask_once(records_, fields, [&] { return on_loop_.record(fields); });
  }
  bool namespaced(const std::string& group, const std::string& kind, bool guess) override {
    return ask_once(scopes_, {group, kind, guess}, [&] { return on_loop_.namespaced(group, kind, guess); });
  }
  std::vector<rules::SourceStatus> statuses() override {
    return ask([&] { return on_loop_.statuses(); });
  }
  bool owns(const Json& object) override {
    return ask([&] { return on_loop_.owns(object); });
  }
  const rules::HubAccess& access() override {
    return access_ = ask([&] { return on_loop_.access(); });
  }
  std::optional<Term> term() override {
    return ask([&] { return on_loop_.term(); });
  }
  WallTime now() override {
    return ask([&] { return on_loop_.now(); });
  }

 private:
  template <typename Question>
  std::invoke_result_t<Question> ask(const Question& question) {
    std::invoke_result_t<Question> answer{};
    thread_.ask_loop([&] { answer = question(); });
    return answer;
  }

  template <typename Key, typename Answer, typename Question>
  const Answer& ask_once(std::map<Key, Answer>& known, const Key& key, const Question& question) {
    thread_.check_wanted();
    const auto found = known.find(key);
    return found != known.end() ? found->second : known[key] = ask(question);
  }

  rules::Inputs& on_loop_;
  runtime::SideThread& thread_;
  std::map<std::vector<std::string>, Json> records_;
  std::map<std::tuple<std::string, std::string, bool>, bool> scopes_;
  rules::HubAccess access_;
};

}  // namespace

void GroupRendering::unpack() {
  while (unpacked_.size() < sources_.size()) unpacked_.push_back(sources_[unpacked_.size()].unpack());
}

bool GroupRendering::may_take_long(const rules::Rule& rule) {
  std::size_t size = 0;
  for (const PackedObject& source : sources_) size += source.size();
  if (size > largest_quick_source) return true;
  unpack();
  return rule.may_expand != nullptr && std::ranges::any_of(unpacked_, rule.may_expand);
}

void GroupRendering::run(rules::Inputs& inputs) {
  unpack();
  try {
    rules::Rendering rendering = unpacked_.empty() ? rules::Rendering() : render_(inputs, unpacked_);
    unpacked_.clear();
    result_ = hasher_.hash(std::move(rendering.sources));
  } catch (const Json::exception& error) {
    result_ = fail(unexpected_shape(error));
  }
}

void GroupRendering::start(rules::Inputs& inputs, std::function<void()> ended) {
  const auto work = [this, &inputs](runtime::SideThread& thread) {
    InputsFromAside from_aside(inputs, thread);
    run(from_aside);
  };
  thread_.emplace(work, std::move(ended));
}

}  // namespace hubtether::engine
