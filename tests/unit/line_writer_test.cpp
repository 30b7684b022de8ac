#include "hubtether/core/line_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>

#include "hubtether/core/file.h"

namespace hubtether {
namespace {

constexpr std::size_t line_size = 1000;
constexpr std::size_t flood = 3 * LineWriter::max_backlog / line_size;

std::string line(std::size_t number) { return fmt::format("{:0{}}\n", number, line_size - 1); }

std::string lines_up_to(std::size_t count) {
  std::string text;
  for (std::size_t number = 0; number < count; ++number) text += line(number);
  return text;
}

std::string read_exactly(int descriptor, std::size_t size) {
  std::string text(size, '\0');
  for (std::size_t at = 0; at < size;) {
    const ssize_t count = read(descriptor, text.data() + at, size - at);
    if (count <= 0) return text.substr(0, at);
    at += count;
  }
  return text;
}

void ignore(std::uint64_t /*missed*/) {}

struct Channel {
  Descriptor reader, writer;
};

Channel make_pipe(int flags) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  fcntl(ends[1], F_SETFL, flags);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Channel blocking_pipe() { return make_pipe(0); }
Channel non_blocking_pipe() { return make_pipe(O_NONBLOCK); }

Channel journal_socket() {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Channel stopped_terminal() {
  Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  EXPECT_EQ(unlockpt(screen.get()), 0);
  Descriptor terminal(open(ptsname(screen.get()), O_RDWR | O_NOCTTY));
  termios raw{};
  tcgetattr(terminal.get(), &raw);
  cfmakeraw(&raw);
  tcsetattr(terminal.get(), TCSANOW, &raw);
  EXPECT_EQ(tcflow(terminal.get(), TCOOFF), 0);
  return {std::move(screen), std::move(terminal)};
}

class StalledReader : public testing::TestWithParam<Channel (*)()> {};

TEST_P(StalledReader, MissesWholeLinesAndIsToldHowMany) {
  const Channel channel = GetParam()();
  const int flags = fcntl(channel.writer.get(), F_GETFL);
  LineWriter writer(channel.writer.get(), [&writer](std::uint64_t missed) { writer.write(line(missed)); });
  for (std::size_t number = 0; number < flood; ++number) writer.write(line(number));
  const std::uint64_t dropped = writer.dropped();
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(fcntl(channel.writer.get(), F_GETFL), flags);
  writer.flush();  // gives up

  tcflow(channel.writer.get(), TCOON);
  const std::string expected = lines_up_to(flood - dropped) + line(dropped);
  EXPECT_TRUE(read_exactly(channel.reader.get(), expected.size()) == expected);

  writer.write("again\n");
  EXPECT_EQ(read_exactly(channel.reader.get(), 6), "again\n");
  EXPECT_EQ(writer.dropped(), dropped);
}

INSTANTIATE_TEST_SUITE_P(LineWriter, StalledReader,
                         testing::Values(blocking_pipe, non_blocking_pipe, journal_socket, stopped_terminal));

TEST(LineWriter, AReaderThatFallsBehindByLessThanTheBacklogMissesNothing) {
  const Channel channel = blocking_pipe();
  LineWriter writer(channel.writer.get(), ignore);
  const std::size_t burst = LineWriter::max_backlog / line_size / 2;
  for (int round = 0; round < 5; ++round) {
    for (std::size_t number = 0; number < burst; ++number) writer.write(line(number));
    EXPECT_TRUE(read_exactly(channel.reader.get(), burst * line_size) == lines_up_to(burst));
  }
  EXPECT_EQ(writer.dropped(), 0);
}

TEST(LineWriter, AFileHasEveryLineAtOnce) {
  std::FILE* file = std::tmpfile();
  LineWriter writer(fileno(file), ignore);
  for (std::size_t number = 0; number < flood; ++number) writer.write(line(number));
  lseek(fileno(file), 0, SEEK_SET);
  EXPECT_TRUE(read_exactly(fileno(file), flood * line_size) == lines_up_to(flood));
  std::fclose(file);
}

TEST(LineWriter, ALineThatTheDescriptorRefusesIsCounted) {
  const Descriptor full(open("/dev/full", O_WRONLY));
  LineWriter writer(full.get(), ignore);
  writer.write("lost\n");
  writer.flush();
  EXPECT_EQ(writer.dropped(), 1);
}

}  // namespace
}  // namespace hubtether
