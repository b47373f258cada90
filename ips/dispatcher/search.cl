/*
 * Finds every literal in a text, whatever its case. automaton.py describes the tables, and the
 * engine's offload/slots.h the cells. A group of work-items serves one cell, and neighbours read
 * neighbouring bytes, which a GPU fetches together.
 */
kernel void search(global const uint4 *rows, global const uint *endings, global const uchar *text,
                   global uint *cells, uint length)
{
    global uint *cell = cells + get_group_id(0) * CELL_WORDS;
    uint cell_start = get_group_id(0) * CELL_BYTES, root_base = rows[0].y;
    local uint count;

    if (get_local_id(0) == 0)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint offset = get_local_id(0); offset < CELL_BYTES; offset += get_local_size(0)) {
        uint state = 0, base = root_base;

        for (uint at = cell_start + offset; at < length; at++) {
            uint byte = text[at];
            uint next = base + (byte - 'A' < 26 ? byte | 0x20 : byte);
            uint4 row = rows[next];

            if (row.x != state)
                break;
            state = next;
            base = row.y;
            for (uint ending = row.z; ending < row.w; ending++) {
                uint word = atomic_inc(&count) + 1;

                if (word < CELL_WORDS)
                    cell[word] = endings[ending] * CELL_BYTES + offset;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        cell[0] = count;
}
