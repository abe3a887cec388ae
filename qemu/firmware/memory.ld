/* The board's RAM begins at 1 GiB, where QEMU puts its device tree. */
MEMORY
{
    image : ORIGIN = 0x40200000, LENGTH = 6M
}
