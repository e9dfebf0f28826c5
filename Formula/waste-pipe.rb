# The repository is its own tap: docs/platforms.md has the commands. tools/install-packages reads the dependencies here.
class WastePipe < Formula
  desc "Runs mixture-of-experts language models larger than RAM from SSD"
  license "Apache-2.0"
  head "file://#{File.dirname(__dir__)}", using: :git, branch: "main"

  depends_on "asio" => :build
  depends_on "boost" => :build
  depends_on "cli11" => :build
  depends_on "cmake" => :build
  depends_on "eigen" => :build
  depends_on "ninja" => :build
  depends_on "nlohmann-json" => :build
  depends_on "pkgconf" => :build
  depends_on "python" => :build
  depends_on "fmt"
  depends_on "giflib"
  depends_on "icu4c"
  depends_on "jpeg-turbo"
  depends_on "libdeflate"
  depends_on "libedit"
  depends_on "libexif"
  depends_on "libpng"
  depends_on macos: :sonoma
  depends_on "nettle"
  depends_on "pcre2"
  depends_on "tbb"
  depends_on "tomlplusplus"
  depends_on "webp"

  uses_from_macos "curl"

  # pip fetches xgrammar's source, which the build pins by hash.
  allow_network_access! :build

  def install
    # Homebrew otherwise optimises for size.
    ENV.O3
    system "cmake", "--preset", "release", "-DWASTE_BUILD_TESTS=OFF", "-DWASTE_DOWNLOAD_DIR=#{buildpath}/downloads",
           *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
    zsh_completion.install share/"zsh/vendor-completions/_waste-pipe"
  end

  test do
    system bin/"waste-pipe", "synth", doc/"examples/small-moe.json", "noise.waste"
    run = "#{bin}/waste-pipe run noise.waste --ids 1,2,3 -n 8 --ignore-end --quiet"
    reply = shell_output(run)
    refute_empty reply.b.strip
    assert_equal reply, shell_output("#{run} --threads 1")
  end
end
