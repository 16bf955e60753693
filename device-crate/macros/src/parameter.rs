//! A kernel's parameters, in the three forms that each takes: the launcher's argument, the entry's
//! raw parameters, and the value that the body sees.

use crate::is_named;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Error, FnArg, GenericArgument, Pat, PathArguments, PathSegment, PointerMutability, Result, Type,
};

pub struct Parameter {
    pub name: Ident,
    kind: Kind,
    /// The element type of a slice or a pointer, or the whole type of a value.
    ty: Type,
}

#[derive(PartialEq)]
enum Kind {
    Slice,
    Atomics,
    Disjoint,
    /// A `DisjointSlice` whose row width the host gives.
    Matrix,
    /// `&mut [T]`, which every thread holds.
    MutableSlice,
    ConstPointer,
    MutPointer,
    Value,
    /// A `Uniform<T>`, for which the host passes the `T`.
    Uniform,
    /// A value that the body borrows where the launch left it.
    GridConstant,
}

impl Parameter {
    pub fn parse(argument: &FnArg) -> Result<Self> {
        let FnArg::Typed(argument) = argument else {
            return Err(Error::new_spanned(argument, "a kernel cannot take `self`"));
        };
        let Pat::Ident(pattern) = &*argument.pat else {
            return Err(Error::new_spanned(&argument.pat, "a kernel's parameter is a plain name"));
        };
        let is_grid_constant = argument.attrs.iter().any(|mark| is_named(mark, "grid_constant"));
        let (kind, ty) = match &*argument.ty {
            Type::Reference(shared)
                if is_grid_constant && shared.mutability.is_none() && shared.lifetime.is_none() =>
            {
                (Kind::GridConstant, &*shared.elem)
            }
            ty if is_grid_constant => {
                return Err(Error::new_spanned(
                    ty,
                    "a `#[grid_constant]` has a type such as `&Table`",
                ));
            }
            ty => classify(ty)?,
        };
        Ok(Self { name: pattern.ident.clone(), kind, ty: ty.clone() })
    }

    pub fn is_buffer(&self) -> bool {
        use Kind::{Atomics, Disjoint, Matrix, MutableSlice, Slice};
        matches!(self.kind, Slice | Atomics | Disjoint | Matrix | MutableSlice)
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.kind, Kind::ConstPointer | Kind::MutPointer)
    }

    pub fn is_mutable_slice(&self) -> bool {
        self.kind == Kind::MutableSlice
    }

    /// The type of an argument that is copied to every thread.
    pub fn value_type(&self) -> Option<&Type> {
        matches!(self.kind, Kind::Value | Kind::Uniform).then_some(&self.ty)
    }

    pub fn is_grid_constant(&self) -> bool {
        self.kind == Kind::GridConstant
    }

    /// The launcher's local that holds a buffer's length.
    pub fn len(&self) -> Ident {
        let name = format_ident!("{}_len", self.name);
        Ident::new(&name.to_string(), Span::mixed_site())
    }

    fn width(&self) -> Ident {
        Ident::new(&format_ident!("{}_width", self.name).to_string(), Span::mixed_site())
    }

    /// The type of element that the host's buffer has, or the type of a value.
    pub fn host_element(&self) -> TokenStream {
        let ty = &self.ty;
        match self.kind {
            Kind::Atomics => quote!(<#ty as ::cuda_device::ext::Atomic>::Value),
            _ => quote!(#ty),
        }
    }

    /// The parameter in the launcher's signature.
    pub fn host_argument(&self) -> TokenStream {
        let (name, element) = (&self.name, self.host_element());
        match self.kind {
            Kind::Value | Kind::Uniform | Kind::GridConstant => quote!(#name: #element),
            Kind::ConstPointer => {
                quote!(#name: impl ::cuda_device::ext::Pointer<__L, *const #element>)
            }
            Kind::MutPointer => quote!(#name: impl ::cuda_device::ext::Pointer<__L, *mut #element>),
            Kind::Slice => {
                quote!(#name: &(impl ::cuda_device::ext::Readable<__L, #element> + ?Sized))
            }
            Kind::Atomics | Kind::Disjoint | Kind::MutableSlice => {
                quote!(#name: &mut (impl ::cuda_device::ext::Writable<__L, #element> + ?Sized))
            }
            Kind::Matrix => {
                quote!(#name: (&mut (impl ::cuda_device::ext::Writable<__L, #element> + ?Sized), u32))
            }
        }
    }

    /// What the launcher does before its checks. For a buffer, it defines [`len`](Self::len).
    pub fn prepare(&self) -> Option<TokenStream> {
        let (name, len, element) = (&self.name, self.len(), self.host_element());
        if self.is_pointer() {
            return Some(quote!(let mut #name = #name;));
        }
        let width = self.width();
        let split = (self.kind == Kind::Matrix).then(|| quote!(let (#name, #width) = #name;));
        self.is_buffer().then(|| {
            quote!(#split let #len = ::cuda_device::ext::Argument::<__L, #element>::element_count(&*#name);)
        })
    }

    /// The launcher's statement that turns the argument into its first raw parameter.
    pub fn lend(&self, call: &Ident) -> TokenStream {
        let (name, element) = (&self.name, self.host_element());
        let raw = match self.kind {
            Kind::Value | Kind::Uniform | Kind::GridConstant => return TokenStream::new(),
            Kind::ConstPointer | Kind::MutPointer => {
                quote!(::cuda_device::ext::Pointer::lend_address(&mut #name, &mut #call)?)
            }
            Kind::Slice => {
                quote!(::cuda_device::ext::Readable::<__L, #element>::lend(#name, &mut #call)?)
            }
            Kind::Atomics | Kind::Disjoint | Kind::Matrix | Kind::MutableSlice => {
                quote!(::cuda_device::ext::Writable::<__L, #element>::lend_mut(#name, &mut #call)?)
            }
        };
        quote!(let #name = #raw;)
    }

    /// The entry's parameters, with their types. A buffer is two, a pointer and a length: as one,
    /// LLVM would not know that it points to global memory.
    pub fn raw(&self) -> Vec<(Ident, TokenStream)> {
        let (name, element) = (self.name.clone(), self.host_element());
        let len = (self.len(), quote!(usize));
        match self.kind {
            Kind::Value | Kind::Uniform => vec![(name, element)],
            Kind::ConstPointer => vec![(name, quote!(*const #element))],
            Kind::MutPointer => vec![(name, quote!(*mut #element))],
            Kind::GridConstant => vec![(name, quote!(&'static #element))],
            Kind::Slice => vec![(name, quote!(*const #element)), len],
            Kind::Atomics | Kind::Disjoint | Kind::MutableSlice => {
                vec![(name, quote!(*mut #element)), len]
            }
            Kind::Matrix => vec![(name, quote!(*mut #element)), len, (self.width(), quote!(u32))],
        }
    }

    /// The names of its [raw](Self::raw) parameters in the PTX entry. `warpwright-build` knows a grid constant by its name,
    /// and turns that reference into the value that it refers to.
    pub fn names_in_entry(&self) -> Vec<Ident> {
        match self.kind {
            Kind::GridConstant => vec![format_ident!("__grid_constant_{}", self.name)],
            _ => self.raw().into_iter().map(|(name, _)| name).collect(),
        }
    }

    /// What an `Instance` knows of the parameter.
    pub fn declared(&self) -> Result<TokenStream> {
        let value = |ty| {
            Ok(
                quote!(::cuda_device::__private::Declared::Value { size: ::core::mem::size_of::<#ty>() }),
            )
        };
        match self.kind {
            Kind::Value | Kind::Uniform | Kind::GridConstant => value(self.host_element()),
            Kind::ConstPointer | Kind::MutPointer => value(quote!(usize)),
            Kind::Matrix => Err(Error::new_spanned(&self.name, "a handle takes no row widths")),
            _ => Ok(quote!(::cuda_device::__private::Declared::Buffer)),
        }
    }

    /// The value for the body, from the raw parameters.
    ///
    /// A buffer borrows the local `lifetime`, which ends with the thread. So the body cannot keep it, even if a
    /// type alias asks for `'static`.
    pub fn rebuild(&self, lifetime: &Ident) -> TokenStream {
        let (name, len, ty) = (&self.name, self.len(), &self.ty);
        match self.kind {
            Kind::Value | Kind::GridConstant | Kind::ConstPointer | Kind::MutPointer => {
                quote!(#name)
            }
            Kind::Uniform => quote!(::cuda_device::Uniform::new_unchecked(#name)),
            Kind::MutableSlice => {
                quote!(#lifetime.slice_mut(::core::slice::from_raw_parts_mut(#name, #len)))
            }
            Kind::Slice | Kind::Atomics => {
                quote!(#lifetime.slice(::core::slice::from_raw_parts(#name.cast::<#ty>(), #len)))
            }
            Kind::Disjoint => {
                quote!(#lifetime.disjoint(::cuda_device::DisjointSlice::from_raw_parts(#name, #len)))
            }
            Kind::Matrix => {
                let width = self.width();
                quote!(#lifetime.disjoint(::cuda_device::DisjointSlice::from_raw_parts_with_space(#name, #len, #width)))
            }
        }
    }
}

fn classify(ty: &Type) -> Result<(Kind, &Type)> {
    let refuse = |message| Err(Error::new_spanned(ty, message));
    let outlives = "a kernel's buffers live only for the launch, so they take no named lifetime";
    if let Type::Group(group) = ty {
        return classify(&group.elem);
    }
    if let Type::Reference(reference) = ty {
        return match &*reference.elem {
            _ if reference.lifetime.as_ref().is_some_and(|name| name.ident != "_") => {
                refuse(outlives)
            }
            Type::Slice(slice) if reference.mutability.is_some() => {
                Ok((Kind::MutableSlice, &slice.elem))
            }
            Type::Slice(slice) if is_atomic(&slice.elem) => Ok((Kind::Atomics, &slice.elem)),
            Type::Slice(slice) => Ok((Kind::Slice, &slice.elem)),
            _ => refuse("the only references that a kernel takes are slices; pass this by value"),
        };
    }
    if let Type::Ptr(pointer) = ty {
        let is_mutable = matches!(pointer.mutability, PointerMutability::Mut(_));
        return Ok((if is_mutable { Kind::MutPointer } else { Kind::ConstPointer }, &pointer.elem));
    }
    let Some(PathSegment { ident, arguments: PathArguments::AngleBracketed(generics) }) =
        last_segment(ty)
    else {
        return Ok((Kind::Value, ty));
    };
    match generics.args.first() {
        Some(GenericArgument::Type(value)) if ident == "Uniform" => {
            return Ok((Kind::Uniform, value));
        }
        _ if ident != "DisjointSlice" => return Ok((Kind::Value, ty)),
        _ => {}
    }
    let has_width = |space: &PathSegment| {
        space.ident == "Runtime2DIndex" || space.ident == "RuntimeRowMajorTiles"
    };
    let kind = match generics.args.last() {
        Some(GenericArgument::Type(space)) if last_segment(space).is_some_and(has_width) => {
            Kind::Matrix
        }
        _ => Kind::Disjoint,
    };
    for argument in &generics.args {
        match argument {
            GenericArgument::Lifetime(name) if name.ident != "_" => return refuse(outlives),
            GenericArgument::Type(element) => return Ok((kind, element)),
            _ => {}
        }
    }
    refuse("a `DisjointSlice` needs its element type")
}

pub fn is_atomic(ty: &Type) -> bool {
    let name = last_segment(ty).map(|segment| segment.ident.to_string()).unwrap_or_default();
    ["BlockAtomic", "DeviceAtomic", "SystemAtomic"].iter().any(|scope| name.starts_with(scope))
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Path(path) => path.path.segments.last(),
        Type::Group(group) => last_segment(&group.elem),
        _ => None,
    }
}
