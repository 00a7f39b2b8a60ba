// Damage that would make a small program cost the post-link step gigabytes or minutes.
#include <elf.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "stacks/checkpoints/post_link.hpp"
#include "tests/fuzz/tiny_program.hpp"

namespace ldb::checkpoints {
namespace {

class damaged_program : public testing::Test {
 protected:
  damaged_program() {
    std::memcpy(&header_, contents_.data(), sizeof header_);
    sections_.resize(header_.e_shnum);
    std::memcpy(sections_.data(), &contents_[header_.e_shoff], sections_.size() * sizeof(Elf64_Shdr));
  }

  Elf64_Shdr& section_of(std::uint32_t type) { return *std::ranges::find(sections_, type, &Elf64_Shdr::sh_type); }

  // Moves it to the end, where it has room.
  void extend(Elf64_Shdr& extended, std::string_view more, int times) {
    const std::string former = contents_.substr(extended.sh_offset, extended.sh_size);
    extended.sh_offset = contents_.size();
    contents_ += former;
    for (; times > 0; --times) contents_ += more;
    extended.sh_size = contents_.size() - extended.sh_offset;
    contents_.resize((contents_.size() + 7) / 8 * 8);
  }

  std::string outcome() try {
    header_.e_shoff = contents_.size();
    header_.e_shnum = static_cast<std::uint16_t>(sections_.size());
    std::vector<std::uint8_t> file{contents_.begin(), contents_.end()};
    file.resize(file.size() + sections_.size() * sizeof(Elf64_Shdr));
    std::memcpy(file.data(), &header_, sizeof header_);
    std::memcpy(&file[header_.e_shoff], sections_.data(), sections_.size() * sizeof(Elf64_Shdr));
    image program{file};
    return std::to_string(link_stacks(program, {}).value().graph.size()) + " functions";
  } catch (const unusable_program& problem) {
    return problem.what();
  }

  std::vector<Elf64_Shdr> sections_;

 private:
  std::string contents_ = fuzz::tiny_program();
  Elf64_Ehdr header_{};
};

TEST_F(damaged_program, is_refused_if_its_sections_share_their_bytes) {
  EXPECT_EQ(outcome(), "4 functions");
  sections_.insert(sections_.end(), 100, Elf64_Shdr{section_of(SHT_RELA)});
  EXPECT_EQ(outcome(), "its ELF tables are damaged");
}

TEST_F(damaged_program, is_refused_if_thousands_of_symbols_share_a_huge_name) {
  const Elf64_Sym entry{static_cast<std::uint32_t>(section_of(SHT_STRTAB).sh_size), 0, 0, 0, 0, 0};
  const std::string_view bytes{reinterpret_cast<const char*>(&entry), sizeof entry};
  extend(section_of(SHT_STRTAB), std::string(100'000, 'a') + '\0', 1);
  extend(section_of(SHT_SYMTAB), bytes, 10);
  EXPECT_EQ(outcome(), "4 functions");
  extend(section_of(SHT_SYMTAB), bytes, 2000);
  EXPECT_EQ(outcome(), "its ELF tables are damaged");
}

TEST_F(damaged_program, is_refused_if_a_name_has_no_end) {
  --section_of(SHT_STRTAB).sh_size;
  EXPECT_EQ(outcome(), "its ELF tables are damaged");
}

}  // namespace
}  // namespace ldb::checkpoints
