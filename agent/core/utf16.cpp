#include "hubtether/core/utf16.h"

#include <boost/locale/encoding_utf.hpp>

namespace hubtether {

Result<std::string> decode_utf16(std::string file) {
  const bool big_endian = file.starts_with("\xFE\xFF");
  if (!big_endian && !file.starts_with("\xFF\xFE")) return file;
  const char* const broken = "this starts as UTF-16, but is not UTF-16 to its end";
  if (file.size() % 2 != 0) return fail(broken);
  std::u16string units;
  for (std::size_t i = 2; i < file.size(); i += 2) {
    const unsigned first = static_cast<unsigned char>(file[i]), second = static_cast<unsigned char>(file[i + 1]);
    units.push_back(static_cast<char16_t>(big_endian ? first << 8U | second : second << 8U | first));
  }
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    return fail(broken);
  }
}

}  // namespace hubtether
