use aqlrt_device::prelude::*;

#[kernel]
pub fn child(data: Each<u32>) {
    let _ = data.mine();
}

#[kernel]
pub fn mine_twice(data: Each<u32>) {
    let first = data.mine();
    let second = data.mine(); //~ use of moved value
    drop((first, second));
}

#[kernel(single)]
pub fn touch_after_handing_on<'t>(to: Launcher<'t, child>, data: &'t mut [u32]) {
    to.launch(Grid::linear(1, 1), (data,));
    data[0] = 1; //~ because it is borrowed
}

#[kernel(single)]
pub fn one_range_to_two_children<'t>(to: Launcher<'t, child>, data: &'t mut [u32]) {
    to.launch(Grid::linear(1, 1), (&mut data[..4],));
    to.launch(Grid::linear(1, 1), (&mut data[..4],)); //~ more than once
}

#[kernel(single)]
pub fn stack_array_to_a_child<'t>(to: Launcher<'t, child>) {
    let mut local = [0; 4];
    to.launch(Grid::linear(1, 1), (&mut local,)); //~ does not live long enough
}

static mut KEPT: &[u32] = &[];

#[kernel(single)]
pub fn keep_a_lent_slice(data: &[u32]) {
    unsafe { KEPT = data }; //~ lifetime may not live long enough
}

#[kernel]
pub fn copy(_from: &[u32], _to: Each<u32>) {}

pub fn one_buffer_both_ways(queue: &aqlrt::Queue, mut data: aqlrt::Buffer<u32>) {
    let _ = queue.launch::<copy>(Grid::linear(1, 1), (&data, &mut data)); //~ also borrowed as immutable
}

#[kernel]
pub fn mine_and_a_stride(data: Each<u32>) {
    let first = data.mine();
    let all = data.strided(); //~ use of moved value
    drop((first, all));
}

#[kernel]
pub fn tiles_twice(matrix: aqlrt_device::Tiles<u32, 2, 2>) {
    let all = matrix.strided();
    let first = matrix.mine(); //~ use of moved value
    drop((first, all));
}

#[kernel]
pub fn one_element_of_a_tile_twice(matrix: aqlrt_device::Tiles<u32>) {
    let mut tile = matrix.mine().unwrap();
    let first = tile.get_mut(0, 0);
    let second = tile.get_mut(0, 0); //~ more than once
    drop((first, second));
}
