#include "llvm/link/data_object.h"

#include "runtime/core/program.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/MathExtras.h>

namespace modelc::llvmgen {

using namespace llvm::ELF;

void writeDataObject(const Path &file, Architecture architecture,
                     const std::vector<DataSymbol> &symbols) {
  enum Section : uint16_t { Null, Data, Symbols, Names, Count };
  constexpr uint64_t alignment = runtime::bufferAlignment;
  const bool isX86 = architecture == Architecture::X86_64;

  std::string names(1, '\0');
  const auto addName = [&](std::string_view name) {
    const auto offset = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    return offset;
  };
  std::vector<Elf64_Sym> table(1);
  uint64_t dataBytes = 0;
  for (const DataSymbol &symbol : symbols) {
    table.push_back({.st_name = addName(symbol.name),
                     .st_other = STV_HIDDEN,
                     .st_shndx = Data,
                     .st_value = dataBytes,
                     .st_size = static_cast<uint64_t>(symbol.size)});
    table.back().setBindingAndType(STB_GLOBAL, STT_OBJECT);
    dataBytes = llvm::alignTo(dataBytes + symbol.size, alignment);
  }

  // The file is the header, the data, the symbols, the section headers and the names.
  const uint64_t dataStart = alignment;
  const uint64_t tableStart = dataStart + dataBytes;
  const uint64_t sectionsStart = tableStart + (table.size() * sizeof(Elf64_Sym));
  std::array<Elf64_Shdr, Count> sections{};
  // A large section goes to the edge of the image, out of the way of 32-bit displacements.
  sections[Data] = {.sh_name = addName(".lrodata"),
                    .sh_type = SHT_PROGBITS,
                    .sh_flags = isX86 ? SHF_ALLOC | SHF_X86_64_LARGE : SHF_ALLOC,
                    .sh_offset = dataStart,
                    .sh_size = dataBytes,
                    .sh_addralign = alignment};
  sections[Symbols] = {.sh_name = addName(".symtab"),
                       .sh_type = SHT_SYMTAB,
                       .sh_offset = tableStart,
                       .sh_size = sectionsStart - tableStart,
                       .sh_link = Names,
                       .sh_info = 1,
                       .sh_addralign = alignof(Elf64_Sym),
                       .sh_entsize = sizeof(Elf64_Sym)};
  sections[Names] = {.sh_name = addName(".strtab"),
                     .sh_type = SHT_STRTAB,
                     .sh_offset = sectionsStart + sizeof sections,
                     .sh_size = names.size(),
                     .sh_addralign = 1};
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_REL,
                          .e_machine = static_cast<Elf64_Half>(isX86 ? EM_X86_64 : EM_AARCH64),
                          .e_version = EV_CURRENT,
                          .e_shoff = sectionsStart,
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = Count,
                          .e_shstrndx = Names};

  FileWriter writer(file);
  writer.write(std::as_bytes(std::span(&header, 1)));
  for (size_t i = 0; i < symbols.size(); ++i) {
    for (const auto &[offset, bytes] : symbols[i].pieces) {
      writer.padTo(dataStart + table[i + 1].st_value + offset);
      writer.write(bytes);
    }
  }
  writer.padTo(tableStart);
  writer.write(std::as_bytes(std::span(table)));
  writer.write(std::as_bytes(std::span(sections)));
  writer.write(std::as_bytes(std::span(names)));
  writer.close();
}

} // namespace modelc::llvmgen
