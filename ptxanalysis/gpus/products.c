/* The products of each compute capability. A variant (Ti, SXM, Laptop) needs a name here only if
 * its chip differs from the plain product's. */
#include "gpus/products.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
static const product_group groups[] = {
    {30, NAMES("K10", "GTX 650", "GTX 660", "GTX 670", "GTX 680", "GTX 690", "GTX 760", "GTX 770",
               "K420", "K600", "K2000", "K4000", "K4200", "K5000")},
    {32, NAMES("Jetson TK1")},
    {35, NAMES("K20", "K40", "GTX 780", "Titan Black", "Titan Z", "K5200", "K6000")},
    {37, NAMES("K80")},
    {50, NAMES("M10", "GTX 750", "GTX 850M", "GTX 860M", "GTX 950M", "GTX 960M", "K620", "K1200",
               "K2200", "M1000M", "M1200", "M2000M")},
    {52, NAMES("M4", "M6", "M40", "M60", "GTX 950", "GTX 960", "GTX 965M", "GTX 970", "GTX 980",
               "GTX Titan X", "M2000", "M2200", "M4000", "M5000", "M6000")},
    {53, NAMES("Jetson Nano", "Jetson TX1", "Tegra X1")},
    {60, NAMES("P100", "GP100")},
    {61, NAMES("P4", "P6", "P40", "GTX 10", "GT 1030", "GTX 1050", "GTX 1060", "GTX 1070",
               "GTX 1080", "Titan X Pascal", "Titan Xp", "MX150", "MX250", "MX330", "MX350", "P400",
               "P520", "P600", "P620", "P1000", "P2000", "P2200", "P3000", "P3200", "P4000",
               "P4200", "P5000", "P5200", "P6000")},
    {62, NAMES("Jetson TX2", "Tegra X2")},
    {70, NAMES("V100", "Titan V", "GV100")},
    {72, NAMES("Jetson Xavier")},
    {75, NAMES("T4", "GTX 16", "GTX 1630", "GTX 1650", "GTX 1660", "RTX 20", "RTX 2060", "RTX 2070",
               "RTX 2080", "Titan RTX", "MX450", "MX550", "Quadro RTX 3000", "Quadro RTX 4000",
               "Quadro RTX 5000", "Quadro RTX 6000", "Quadro RTX 8000", "RTX 8000", "T400", "T500",
               "T550", "T600", "T1000", "T1200", "T2000")},
    {80, NAMES("A100", "A30", "A800")},
    {86, NAMES("A2", "A10", "A16", "A40", "RTX 30", "RTX 2050", "RTX 3050", "RTX 3060", "RTX 3070",
               "RTX 3080", "RTX 3090", "MX570", "RTX A400", "RTX A500", "RTX A1000", "RTX A2000",
               "RTX A3000", "RTX A4000", "RTX A4500", "RTX A5000", "RTX A5500", "RTX A6000")},
    {87, NAMES("Jetson Orin")},
    {89, NAMES("L2", "L4", "L20", "L40", "L40S", "RTX 40", "RTX 4050", "RTX 4060", "RTX 4070",
               "RTX 4080", "RTX 4090", "RTX 500 Ada", "RTX 1000 Ada", "RTX 2000 Ada",
               "RTX 2000E Ada", "RTX 3000 Ada", "RTX 3500 Ada", "RTX 4000 Ada", "RTX 4500 Ada",
               "RTX 5000 Ada", "RTX 5880 Ada", "RTX 6000 Ada")},
    {90, NAMES("H100", "H200", "GH200", "H20", "H800")},
    {100, NAMES("B200", "GB200", "B100")},
    {103, NAMES("B300", "GB300")},
    {110, NAMES("Jetson Thor", "Jetson T4000", "Jetson T5000")},
    {120, NAMES("RTX 50", "RTX 5050", "RTX 5060", "RTX 5070", "RTX 5080", "RTX 5090",
                "RTX PRO Blackwell", "RTX PRO 500", "RTX PRO 1000", "RTX PRO 2000", "RTX PRO 3000",
                "RTX PRO 4000", "RTX PRO 4500", "RTX PRO 5000", "RTX PRO 6000")},
    {121, NAMES("GB10", "DGX Spark")},
};
/* clang-format on */

const product_group *product_group_at(size_t index) {
    return index < COUNT_OF(groups) ? &groups[index] : NULL;
}
