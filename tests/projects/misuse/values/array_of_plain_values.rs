rightsize::containers! {
    Ports: [u16; 2] = [80_u16, 443];
}
