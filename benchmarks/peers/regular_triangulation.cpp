// Time CGAL's regular triangulation on rows (x, y, weight) of doubles read from standard input.
// Prints the seconds spent inserting, and the number of vertices.
#include <CGAL/Exact_predicates_inexact_constructions_kernel.h>
#include <CGAL/Regular_triangulation_2.h>

#include <chrono>
#include <cstdio>
#include <vector>

using Triangulation = CGAL::Regular_triangulation_2<CGAL::Epick>;

int main() {
  std::vector<Triangulation::Weighted_point> sites;
  for (double row[3]; std::fread(row, sizeof row, 1, stdin) == 1;)
    sites.emplace_back(Triangulation::Bare_point(row[0], row[1]), row[2]);

  const auto start = std::chrono::steady_clock::now();
  const Triangulation triangulation(sites.begin(), sites.end());
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%f %zu\n", seconds.count(), triangulation.number_of_vertices());
}
