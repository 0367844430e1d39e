rightsize::containers! {
    Count: std::rc::Rc<u32> = async { std::rc::Rc::new(1) };
}
